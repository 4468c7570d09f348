"""What is known about one failure: a suite.yaml, as results.json carries it."""

import re
from typing import Annotated, Any, Literal, Self

from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationInfo, model_validator

from torchfarm.support.yaml import as_list

Part = Literal["torch", "compile", "xformers"]
"""A part of a stack, as parts.py judges them."""

SHIPPED = "shipped"
"""The context for validating a file that ships with torchfarm. The tests compile its patterns, so no command does."""


def _compiles(pattern: str, info: ValidationInfo) -> str:
    if info.context == SHIPPED:
        return pattern
    try:
        matches_anything = re.search(pattern, "")
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression ({error}). Escape brackets with \\") from None
    if matches_anything:
        raise ValueError(f"'{pattern}' would match every error. Give words from the message")
    return pattern


def _package_name(text: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except ValueError:
        raise ValueError(f"'{text}' is not a package's name. Give the name alone, with no version") from None


def _none_if_null(text: object) -> object:
    return None if text in ("", "null", "~") else text


PackageName = Annotated[str, AfterValidator(_package_name)]
Pattern = Annotated[str, AfterValidator(_compiles)]
Patterns = Annotated[list[Pattern], BeforeValidator(as_list)]


def flatten(text: str) -> str:
    """Collapses white space, so that line wrapping does not matter to a signature."""
    return " ".join(text.split())


class Signature(BaseModel, extra="forbid"):
    error: Pattern
    """A pattern to find in the exception's type and message."""
    context: Patterns = []
    """Patterns that the traceback or the output must hold too. They tell this failure from others with its message."""
    unless: Patterns = []

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {"error": value} if isinstance(value, str) else value

    def matches(self, message: str, traceback: str) -> bool:
        if not re.search(self.error, flatten(message)):
            return False
        whole = flatten(f"{traceback} {message}")
        has_context = all(re.search(pattern, whole) for pattern in self.context)
        return has_context and not any(re.search(pattern, whole) for pattern in self.unless)


class Knowledge(BaseModel):
    title: str
    source: Annotated[str | None, BeforeValidator(_none_if_null)] = None
    signatures: Annotated[list[Signature], BeforeValidator(as_list)] = []
    cause: str = ""
    remedy: str = ""
    cures: Annotated[list[str], BeforeValidator(as_list)] | None = None
    """What `diagnose` may make a command of, such as "torch>=2.6". By default, versions seen free of the failure."""
    kind: Literal["environment", "usage"] = "environment"
    """`usage`: the calling code's pattern fails in an environment that is otherwise sound."""
    silent: bool = False
    """Whether users get wrong numbers and no error: nothing for `diagnose` to recognise, or a simulation to show."""
    packages: Annotated[list[str], BeforeValidator(as_list)] = []
    """The packages whose versions decide it, for the report's list of affected versions."""
    ask: str = ""
    """What `diagnose` asks for when the message fits but the context is missing."""
    brief: str = ""
    """The cause in a few words, for a tile of the table."""
    device_matters: bool = True
    """False if the outcome is the same on every device. Such a suite runs once for a cell, on no simulated GPU."""
    gate: bool = False
    """Whether it runs first on each simulated GPU.

    Where it fails, torch can do nothing, and no other suite is tried.
    """
    refuses: Literal["compile", "xformers"] | None = None
    """The part that turns the GPU or the Python down by design, where this reproduces."""
    profiles: Annotated[list[str], BeforeValidator(as_list)] = []
    """The only profiles in which it runs, if any are named. `check` and `diagnose` then leave it out."""
    requires: Annotated[list[PackageName], BeforeValidator(as_list)] = []
    """The packages that it needs. In a cell that lacks one, its tests are skipped before anything starts."""
    library: PackageName | None = None
    """The library whose job this is. `torchfarm libraries` looks for the newest release that passes it."""
    harmless: bool = False
    """Whether it is a warning that needs no action. That never counts against a cell, and explains no failure."""
    fallback: bool = False
    """Whether it is a general explanation, for errors that nothing more specific matches."""
    has_test: bool = True
    """False for a failure that is known only from its source, and was never reproduced. The farm fills it in."""
    code: dict[str, str] = {}
    """The source of each test, by name. The farm fills it in."""

    @model_validator(mode="after")
    def _harmless_is_no_fault(self) -> Self:
        if self.harmless:
            self.kind = "usage"
        return self
