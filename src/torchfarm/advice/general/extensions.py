"""Which torch and which C++ ABI an extension was built for, and what to reinstall."""

import re
from dataclasses import replace

from torchfarm.advice.general.clue import ANY_RELEASE, Clue, Ruling, runs
from torchfarm.advice.general.distributions import is_vouched_for, name_of, name_of_import
from torchfarm.advice.machine_builds import their_build
from torchfarm.facts.contents.lookup import Export, Symbol
from torchfarm.facts.results.version_order import covers, is_release, public, series
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH, TORCHAUDIO, XFORMERS

# The first name below site-packages, or else the file's own.
COMPILED_FILE = re.compile(
    r"(?:-packages/(?:[^/ ]+\.egg/)?(?P<top>\w+)[^ :]{0,300}?|(?P<file>\w+)[\w.-]{0,60})"
    r"\.(?:so|dylib|pyd)(?:: undefined symbol|, (?:0x)?\d+\))"
)
OWNERS = {
    "flash_attn_3": "flash-attn-3",
    "flash_attn": "flash-attn",
    "selective_scan": "mamba-ssm",
    "causal_conv1d": "causal-conv1d",
    "fused_layer_norm": "apex",
    "amp_C": "apex",
    "exllamav2": "exllamav2",
    "libtorchaudio": TORCHAUDIO,
    "torio": TORCHAUDIO,
    "libtorchtext": "torchtext",
    "libtorch_": TORCH,
    "libc10": TORCH,
    "libshm": TORCH,
}
"""By the start of a compiled module's name, where that is not its distribution's."""
# pybind11's casters for torch's types are in torch too.
TORCHS_FUNCTION = re.compile(r"^(?:(?:at|c10\w*|torch|caffe2|pybind11)::|TH|(?:aoti_)?torch_)")
PIN_THEIR_TORCH = ("vllm", "sgl-kernel", "torchtext", "torchcodec", "torch-xla", "torch-tensorrt", "fbgemm-gpu")
ABI_TITLES = {"cxx11": "C++11", "pre-cxx11": "pre-C++11"}
UNNAMED = "the extension"
ANY_WHEEL = "your torch, and cxx11abi as `torch.compiled_with_cxx11_abi()` gives it"


def undefined_symbol(clue: Clue) -> Ruling:
    extension = clue.groups.get("extension") or _extension_in(clue) or UNNAMED
    symbol = clue.contents.symbol(clue.groups["symbol"])
    values = {
        "extension": extension,
        "function": symbol.function or clue.groups["symbol"],
        "torch": clue.machine.packages.get(TORCH, ""),
        "build": clue.machine.build or "",
        "wheel": _wheel_words(clue),
    }
    if extension == TORCH:
        return Ruling("symbol-inside-torch", values)
    import_name = None if extension == UNNAMED or is_vouched_for(extension, clue) else extension
    if _is_not_torchs(symbol):
        return Ruling("symbol-of-its-own", values, import_name=import_name)
    may_have_cuda = not clue.machine.build or clue.machine.build.startswith("cu")
    if "cuda" in values["function"].lower() and not may_have_cuda:
        return Ruling("symbol-needs-cuda", values, import_name=import_name)
    values |= _values_about(symbol, clue)
    ruling = Ruling(_case_of(symbol, clue), values, _facts_about(symbol, clue), import_name=import_name)
    return _with_cure(ruling, extension, clue)


def extension_at_fault(clue: Clue) -> Ruling | None:
    extension = _extension_in(clue)
    if extension in (None, TORCH):
        return None
    ruling = Ruling(values={"extension": extension}, facts=("which-extension",))
    # A library that is absent calls for another build of the same release.
    if extension in BUILT_FOR_TORCH and "library" not in clue.groups:
        return _with_cure(ruling, extension, clue)
    return ruling


def xformers_for_their_torch(clue: Clue) -> Ruling | None:
    """xformers' own warning names both releases, so torch can stay."""
    built = public(clue.groups["built"])
    installed = public(clue.groups["installed"])
    if clue.machine.os == "macos" or not is_release(installed):
        return None
    ruling = Ruling(wanted={TORCH: installed, XFORMERS: ANY_RELEASE}, needs_gpu=True)
    if clue.groups["installed"].endswith("+cpu"):
        return replace(ruling, facts=("xformers-beside-cpu-build",))
    if built == installed:
        return replace(ruling, facts=("xformers-same-release",))
    return ruling


def absent_library(clue: Clue) -> Ruling | None:
    frames = clue.passage.frames
    if frames and frames[-1].package == TORCH and frames[-1].path.endswith("torch/__init__.py"):
        return Ruling("torch-lacks-library")
    return extension_at_fault(clue)


def _extension_in(clue: Clue) -> str | None:
    if found := COMPILED_FILE.search(clue.passage.message):
        return _owner_of(found["top"] or found["file"])
    for frame in reversed(clue.passage.frames):
        if frame.package not in (None, TORCH):
            return name_of(frame)
    module = clue.groups.get("module")
    if module is None or module.startswith("_"):
        return None
    return _owner_of(module.partition(".")[0])


def _owner_of(module: str) -> str:
    for start, owner in OWNERS.items():
        if module.startswith(start):
            return owner
    return UNNAMED if module.startswith("_") else name_of_import(module)


def _is_not_torchs(symbol: Symbol) -> bool:
    """Another's function can have torch's types among its parameters, and so in its symbol."""
    if symbol.function is None or symbol.exact or symbol.respelled:
        return False
    return not TORCHS_FUNCTION.match(symbol.function)


def _case_of(symbol: Symbol, clue: Clue) -> str:
    if symbol.abi in ABI_TITLES and _theirs_among(symbol.respelled, clue):
        return "symbol-other-abi"
    if _theirs_among(symbol.exact, clue):
        return "symbol-should-be-there"
    return "symbol-other-release"


def _theirs_among(exports: tuple[Export, ...], clue: Clue) -> bool:
    """A release's builds can differ in their ABI, so theirs must have the recorded one's."""
    torch = clue.machine.torch
    build = their_build(clue.machine, clue.contents)
    for export in exports:
        has_its_abi = build is None or build.cxx11_abi in (None, export.cxx11_abi)
        if torch and covers(torch, public(export.torch)) and has_its_abi:
            return True
    return False


def _values_about(symbol: Symbol, clue: Clue) -> dict[str, str]:
    releases = clue.contents.releases(TORCH)
    exporting = {public(export.torch) for export in symbol.exact}
    respelling = {public(export.torch) for export in symbol.respelled}
    values = {"exporting": runs(exporting, releases), "respelling": runs(respelling, releases)}
    if symbol.abi == "cxx11":
        values |= {"abi": ABI_TITLES["cxx11"], "other_abi": ABI_TITLES["pre-cxx11"], "abi_flag": "1"}
    elif symbol.abi == "pre-cxx11":
        values |= {"abi": ABI_TITLES["pre-cxx11"], "other_abi": ABI_TITLES["cxx11"], "abi_flag": "0"}
    return values


def _facts_about(symbol: Symbol, clue: Clue) -> tuple[str, ...]:
    tells_abi = symbol.abi in ABI_TITLES
    is_exported = symbol.exact or symbol.respelled
    conditions = {
        "symbol-abi": tells_abi,
        "symbol-exported-by": symbol.exact,
        "symbol-respelled-in": symbol.respelled and tells_abi,
        "symbol-on-linux": symbol.respelled and symbol.abi == "libc++",
        "symbol-unrecorded": (symbol.lacks or symbol.other_signature) and not is_exported,
        "their-torch": clue.machine.torch,
    }
    return tuple(fact for fact, holds in conditions.items() if holds)


def _wheel_words(clue: Clue) -> str:
    """What flash-attn's wheels have in their names."""
    torch = clue.machine.torch
    build = their_build(clue.machine, clue.contents)
    if torch and build and build.cxx11_abi is not None:
        return f"torch{series(torch)}cxx11abi{str(build.cxx11_abi).upper()}"
    return ANY_WHEEL


def _with_cure(ruling: Ruling, extension: str, clue: Clue) -> Ruling:
    if extension in BUILT_FOR_TORCH:
        wanted = {TORCH: clue.machine.torch, extension: ANY_RELEASE} if clue.machine.torch else None
        return replace(ruling, cure="cure-companion", wanted=wanted)
    if extension == "flash-attn":
        return replace(ruling, cure="cure-flash-attn")
    if extension in PIN_THEIR_TORCH:
        return replace(ruling, cure="cure-pins-torch")
    return replace(ruling, cure="cure-rebuild")
