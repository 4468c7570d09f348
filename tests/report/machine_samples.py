"""Made-up results and contents that cover each system, several builds of torch, and every kind of lookup."""

from report_samples import GPU_SUITES, NO_KERNELS, cell, check, on_simulated

from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.table import joined, table_of
from torchfarm.facts.contents.zip_file import SYMBOLS, Archive
from torchfarm.facts.locks import SystemLock
from torchfarm.facts.reason import Reason
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import Results

OLD_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationESs"
NEW_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
MACOS_ABI = "__ZN3c105ErrorC2ENS_14SourceLocationENSt3__112basic_stringIcNS2_11char_traitsIcEENS2_9allocatorIcEEEE"
ONLY_OLD = "_ZN2at4_ops5zeros4callEN3c108ArrayRefIlEE"

_STACKS = {
    "2.2.2": ("0.0.25", "0.17.2", "12.1", ("sm_50", "sm_60", "sm_80", "sm_90")),
    "2.5.1": ("0.0.28", "0.20.1", "12.4", ("sm_50", "sm_60", "sm_80", "sm_90")),
    "2.8.0": ("0.0.32", "0.23.0", "12.8", ("sm_70", "sm_80", "sm_90", "sm_120")),
    "2.11.0": ("0.0.35", "0.26.0", "13.0", ("sm_75", "sm_80", "sm_90", "sm_120")),
}
_ALWAYS = ["torch", "torch:", "torch:nn", "torch:zeros", "torch:Tensor", "torch.Tensor:", "torch.nn", "torch.nn:"]
_ALWAYS += ["torch.nn:Linear", "torch.distributed", "torch.utils", "torch.utils:", "torch.utils.checkpoint"]
_NAMES = {
    "2.2.2": ["torch._six", "torch._six:", "torch:vague?"],
    "2.5.1": ["torch.nn.attention", "torch.nn.attention:", "torch:brief", "torch.Tensor:mT"],
    "2.8.0": ["torch.nn.attention", "torch.nn.attention:", "torch.nn.attention:sdpa_kernel", "torch.Tensor:mT"],
    "2.11.0": ["torch.nn.attention", "torch.nn.attention:sdpa_kernel", "torch.Tensor:mT"],
}
_SYMBOLS = {"2.2.2": [OLD_ABI, ONLY_OLD], "2.5.1": [OLD_ABI], "2.8.0": [NEW_ABI], "2.11.0": [NEW_ABI]}
UNTESTED = Knowledge(
    title="A DLL is missing",
    source="https://example.org/dll",
    signatures=["made-up.dll is absent"],
    remedy="Install it.",
    has_test=False,
)


def contents():
    tables = {
        "torch": joined(table_of(release, _ALWAYS + names) for release, names in _NAMES.items()),
        SYMBOLS: joined(table_of(release, symbols) for release, symbols in _SYMBOLS.items()),
    }
    builds = {}
    for torch, (_, _, cuda, architectures) in _STACKS.items():
        builds[torch] = Build(torch, "linux", "default", cuda, architectures, "measured")
    return Archive(tables, builds)


def _systems(xformers, torch):
    lacking = [] if xformers == "none" else [Reason(stage="resolve", kind="no-wheel", package="xformers")]
    systems = {
        "windows": SystemLock(status="installs", without=["triton"]),
        "macos": SystemLock(status="installs", without=["triton", "xformers"], left_out=lacking),
    }
    if torch == "2.2.2":
        systems["linux-arm"] = SystemLock(status="refused", reason="torch has no wheel there")
    elif torch != "2.11.0":
        systems["linux-arm"] = SystemLock(status="installs", without=["triton", "xformers", "torchvision"])
    return systems


def _on_gpus(torch, fields):
    covered = [check("exits", "reproduced", "repro"), check("exits", role="fix")]
    yield on_simulated("sm_86", **fields)
    if torch in ("2.2.2", "2.5.1"):
        yield from (on_simulated("sm_61", **fields), on_simulated("sm_120", NO_KERNELS, **fields))
    else:
        yield on_simulated("sm_61", NO_KERNELS, **fields)
        yield on_simulated("sm_120", *(covered if torch == "2.8.0" else ()), **fields)


def on_every_system():
    """Each torch alone and with xformers, on two Pythons. Only those with xformers on 3.12 ran on GPUs."""
    cells = []
    for torch, (its_xformers, torchvision, _, _) in _STACKS.items():
        for python, xformers in [("3.11", "none"), ("3.12", "none"), ("3.11", its_xformers), ("3.12", its_xformers)]:
            fields = {"python": python, "torch": torch, "xformers": xformers}
            entries = [cell(systems=_systems(xformers, torch), lock=None, **fields)]
            if (python, xformers) == ("3.12", its_xformers):
                entries += _on_gpus(torch, fields | {"lock": None})
            for entry in entries:
                entry.installed["torchvision"] = torchvision
            cells += entries
    cells.append(cell("3.10", "2.5.1", "0.0.32", force=True, metadata_allows=False))
    cells.append(cell("3.10", "2.6.0", "0.0.29"))
    return Results(cells=cells, suites=GPU_SUITES | {"dll": UNTESTED})
