"""Walks the operations of one function, and hands each to whatever translates its kind."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Iterator, Mapping, Sequence

from .datatypes import Type, parse_type
from .errors import Unsupported
from .parsing import Block, Operation
from .writing import Value, Writer

Translate = Callable[["Scope", Operation], Sequence[Value]]

# These steer scheduling, caching and layout, or permit less exactness. Programs here run in order, and exactly.
_HINTS = frozenset(
    """
    tt.divisibility tt.contiguity tt.constancy tt.num_stages tt.loop_unroll_factor tt.flatten tt.warp_specialize
    tt.disallow_acc_multi_buffer tt.disable_licm tt.latency llvm.loop_annotation operandSegmentSizes
    operand_segment_sizes cache cacheModifier cachePolicy evict evictionPolicy isVolatile sem scope allow_reorder
    efficient_layout pure libname libpath allowTF32 inputPrecision maxNumImpreciseAcc
    """.split()  # noqa: SIM905
)
_EXITS = ("yield", "return", "scf.condition")
# Whether each kind of branch has a condition.
_BRANCHES = {"cf.br": False, "br": False, "cf.cond_br": True, "cond_br": True}
# gcc's parser and Python's stack both limit how deep an expression may be.
_DEEPEST = 48


class Scope:
    """The values of one call of a function."""

    def __init__(
        self, writer: Writer, kinds: Mapping[str, Translate], functions: Mapping[str, Operation], function: Operation
    ) -> None:
        self.writer = writer
        self.kinds = kinds
        self.functions = functions
        self._values: dict[str, Value] = {}
        self._uses = Counter(_uses(function.regions[0]))

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def operands(self, operation: Operation) -> list[Value]:
        return [self[name] for name in operation.operands]

    def bind(self, names: Sequence[str], values: Sequence[Value]) -> None:
        if len(names) != len(values):
            raise Unsupported(f"ttir that gives {len(values)} values for {len(names)} names")
        self._values.update(zip(names, values))

    def enter(self, region: list[Block], arguments: Sequence[Value] = (), types: Sequence[Type] = ()) -> list[Value]:
        """Translates a region, and returns what it yields. One that has branches needs the `types` of that."""
        self.bind([name for name, _ in region[0].parameters], arguments)
        if len(region) > 1:
            return self._enter_branching(region, types)
        operations = region[0].operations
        if operations and operations[-1].name.endswith(_EXITS):
            self._translate(operations[:-1])
            return self.operands(operations[-1])
        self._translate(operations)
        return []

    def _enter_branching(self, region: list[Block], types: Sequence[Type]) -> list[Value]:
        writer, end = self.writer, self.writer.name("end")
        results = [writer.variable(type_) for type_ in types]
        labels = {block.label: writer.name("block") for block in region}
        parameters = {
            block.label: [writer.variable(parse_type(type_)) for _, type_ in block.parameters] for block in region[1:]
        }
        for block in _definitions_first(region):
            *operations, last = block.operations
            writer.write(f"{labels[block.label]}:;")
            if block is not region[0]:
                self.bind([name for name, _ in block.parameters], parameters[block.label])
            self._translate(operations)
            if last.name.endswith(_EXITS):
                writer.assign(results, self.operands(last))
                writer.write(f"goto {end};")
                continue
            if last.name not in _BRANCHES:
                raise Unsupported(f"the operation {last.name}")
            headers = [f"if ({self[last.operands[0]].scalar})", "else"] if _BRANCHES[last.name] else [""]
            for header, (label, names) in zip(headers, last.successors):
                with writer.braces(header):
                    writer.assign(parameters[label], [self[name] for name in names])
                    writer.write(f"goto {labels[label]};")
        writer.write(f"{end}:;")
        return results

    def _translate(self, operations: Sequence[Operation]) -> None:
        for original in operations:
            if original.name not in self.kinds:
                raise Unsupported(f"the operation {original.name}")
            operation = original.unread()
            results = self.kinds[operation.name](self, operation)
            if unheeded := [*operation.words, *sorted(operation.attributes.keys() - _HINTS)]:
                raise Unsupported(f"{operation.name} with {', '.join(unheeded)}")
            self.bind(operation.results, [self._settled(*pair) for pair in zip(operation.results, results)])

    def _settled(self, name: str, value: Value) -> Value:
        if not value.shape:
            return self.writer.copy(value) if value.cost else value
        return self.writer.reusable(value) if self._uses[name] > 1 or value.cost > _DEEPEST else value


def _uses(region: list[Block]) -> Iterator[str]:
    """Yields a value's name for each use, and twice for a use in another block, which may run many times."""
    for block in region:
        own = {name for operation in block.operations for name in operation.results}
        for operation in block.operations:
            yield from operation.operands
            yield from (name for name in operation.operands if name not in own)
            for inner in operation.regions:
                yield from _uses(inner)


def _definitions_first(region: list[Block]) -> list[Block]:
    """Returns the reachable blocks in reverse postorder, in which each value is defined before it is used."""
    waiting, finished = {block.label: block for block in region}, []

    def visit(label: str) -> None:
        if block := waiting.pop(label, None):
            for successor, _ in block.operations[-1].successors:
                visit(successor)
            finished.append(block)

    visit(region[0].label)
    return finished[::-1]
