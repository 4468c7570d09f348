"""Holds the simulated GPU against torch's own operator tests' data, and prints one line of JSON for each operator.

Run it on a simulated GPU, with expecttest installed: `against_op_db.py [SAMPLES [EVERY [FIRST]]]`.
"""

import itertools
import json
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_map

from torchfarm_cell.simulator import library

MOST_SAMPLES, EVERY, FIRST = [*map(int, sys.argv[1:]), *[3, 1, 0][len(sys.argv) - 1 :]]
DTYPES = (torch.float32, torch.complex64, torch.int64, torch.bool)
OTHER_DTYPES = (torch.float16, torch.bfloat16, torch.int64, torch.int8, torch.bool, torch.complex64)


def to_cpu(value):
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().requires_grad_(value.requires_grad)
    return "cpu" if isinstance(value, (str, torch.device)) and str(value).startswith("cuda") else value


def run(op, arguments, keywords):
    """The outputs, and then the gradients."""
    outputs = [each for each in tree_flatten(op(*arguments, **keywords))[0] if isinstance(each, torch.Tensor)]
    outputs = [each if each.layout == torch.strided else each.to_dense() for each in outputs]
    leaves = [each for each in tree_flatten(arguments)[0] if isinstance(each, torch.Tensor) and each.requires_grad]
    losses = [each.abs().sum() for each in outputs if each.requires_grad]
    gradients = torch.autograd.grad(sum(losses), leaves, allow_unused=True) if losses and leaves else ()
    return [each.detach().cpu() for each in (*outputs, *gradients) if each is not None]


def has_free_values(op):
    """It is random, or leaves its output unwritten."""
    tags = getattr(getattr(getattr(torch.ops.aten, op.name, None), "default", None), "tags", ())
    is_seeded = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
    return is_seeded or torch.Tag.nondeterministic_seeded in tags or "empty" in op.name


def values_of(op, dtype):
    """Gives what is wrong, or None."""
    with_gradients = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    for sample in itertools.islice(op.sample_inputs("cuda", dtype, requires_grad=with_gradients), MOST_SAMPLES):
        arguments = (sample.input, *sample.args)
        on_cpu = tree_map(to_cpu, (arguments, dict(sample.kwargs)))
        actual = run(op, arguments, sample.kwargs)
        if has_free_values(op) and "attention" not in op.name:
            continue
        try:
            expected = run(op, *on_cpu)
        except Exception:  # only CUDA has it
            continue
        if sample.kwargs.get("dropout_p") or "multi_head" in op.name:
            continue
        tolerance = 5e-2 if dtype.itemsize < 4 else 1e-3
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_dtype=False)


def is_refused(op, dtype):
    """As in torch's own test_dtypes, one sample that is refused is enough."""
    try:
        for sample in op.sample_inputs("cuda", dtype):
            op(sample.input, *sample.args, **sample.kwargs)
    except Exception:
        return True
    return False


def accepted_errors(op):
    for case in op.error_inputs("cuda") if op.error_inputs_func else ():
        try:
            op(case.sample_input.input, *case.sample_input.args, **case.sample_input.kwargs)
        except Exception:
            continue
        yield case.error_regex


def attempt(work):
    start = library.end_of_notes()
    try:
        answer = work()
    except Exception as error:
        answer = f"{type(error).__name__}: {str(error)[:300]}"
    return next((f"needs-gpu: {note.detail}" for note in library.notes(start)), answer)


warnings.simplefilter("ignore")
for op in op_db[FIRST::EVERY]:
    supported = op.supported_dtypes("cuda")
    dtypes = [dtype for dtype in DTYPES if dtype in supported][:1] + [torch.float16] * (torch.float16 in supported)
    line = {"op": f"{op.name} {op.variant_test_name}".strip()}
    line["values"] = {str(dtype): attempt(lambda: values_of(op, dtype)) for dtype in dtypes or list(supported)[:1]}  # noqa: B023
    line["accepted"] = [str(dtype) for dtype in OTHER_DTYPES if dtype not in supported and not is_refused(op, dtype)]
    line["accepted errors"] = attempt(lambda: list(accepted_errors(op)))  # noqa: B023
    print(json.dumps(line), flush=True)
