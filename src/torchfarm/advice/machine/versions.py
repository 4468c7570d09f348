"""Reads the versions that a person has from what they pasted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from itertools import islice
from typing import NamedTuple

from torchfarm.advice.paste.text import unescape
from torchfarm.facts.results.version_order import parse, same
from torchfarm.facts.stack import IMPORTED_DIRECTLY, TORCH, TRITON

ALIASES = {
    "pytorch": TORCH,
    "cpython": "python",
    "pytorch-triton": TRITON,
    "triton-windows": TRITON,
    "torchtriton": TRITON,
}

_VERSION = (
    r"\d{1,4}\.\d{1,4}(?:\.\d{1,8}){0,2}(?:(?:a|b|rc)\d+)?(?:\.post\d+)?(?:\.dev\d+)?(?:\+[a-z0-9]+(?:\.[a-z0-9]+)*)?"
)
_LABEL = r"(?:[._]{1,3}|\s{1,80})version(?:__| \([a-z][^()]{0,20}\))?"
# Between a name and its version: ==, a table's gap or bar, a colon, JSON's or Markdown's marks, a wheel's dash.
_GAP = r"(?: is |[ \t\xa0\"'`*|:\uff1a=(]{1,80}+v?|-)"
_PYTHON_FOLDER = re.compile(r"/python ?(3)\.?(\d\d?)t?/")
# What leads up to a version that is not, or no longer, the installed one.
_NOT_INSTALLED = re.compile(
    r"(?:\b(?:requires?|required|needs?|depends on|collecting|downloading|cached|uninstalling|uninstalled|installation:"
    r"|satisfied:|requirement|install|(?:upgrade|downgrade|update) to|supported on|built (?:for|with|against)"
    r"|since|before|after|deprecated in|removed in|starting (?:in|from|with)|as of|from),? [\"'`]?|\bbuild[. ])$"
)
_COMMAND = re.compile(r"(?:pip3?|conda|mamba) install |\b(?:because|conclude that|you require) ")
_AFTER_A_WORD = re.compile(r"[a-z]{2},? $")
# A sentence tells what is installed only where its writer, or the program, says so.
_SAYS_IT_IS_THEIRS = re.compile(
    r"(?:\b(?:i|my|using|env|environment|setup)\b(?:[^.]|\.\w){0,120}"
    r"|\b(?:running(?: on| with)?|run in|installed|got|found|detected|current) )$"
)
_GOES_ON_AS_PROSE = re.compile(
    r"\)?,? (?:or (?:later|newer|higher|above|greater)|and (?:later|newer|above|up)|we|will|onwards?|changed"
    r"|introduce[ds]|add(?:ed|s)|remove[ds]|drop(?:ped|s)|depends|(?:is|are) (?:required|needed|recommended))\b"
)
_AN_ERROR = re.compile(r"[a-z](?:error|exception): ")
_A_HEADING = re.compile(r"^(?:#|\*\*)|:[* ]*$")
_FAILS = re.compile(
    r"\b(?:fail(?:s|ed|ing)?|broken|breaks|crash(?:es|ed|ing)?|bad)\b|(?:not|n't|no longer|non)[ -]work"
)
_WORKS = re.compile(r"\b(?:works|worked|working(?! dir)|fine|good)\b")
_HEADING_REACH = 40
"""Lines by which a heading can stand above the first version that is read, as in a long list."""
_DECIDES_THE_ENVIRONMENT = ("python", *IMPORTED_DIRECTLY)
_MENTIONS_READ = 200
"""The most mentions that are read for each package in each block of a log."""
_CLAIMS_KEPT = 2_000
"""The most claims that are kept for each package, from the log's end."""


class Trust(IntEnum):
    """How surely a form of words tells that a version is installed."""

    MENTION = 0
    PATH = 1
    LISTED = 2
    STATED = 3


class Claim(NamedTuple):
    """One place in the text that gives a package's version."""

    at: int
    name: str
    trust: Trust
    version: str
    is_from_installer: bool = False
    """Whether an installer reports it, so that it replaces an earlier version in the same environment."""


def versions_in(blocks: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Returns the versions in a text. Of several environments, it takes the one that the text is most likely about."""
    parts = list(blocks)
    groups = _claims_by_environment(parts, names)
    return _versions_of(_in_question(groups, parts), names)


def environments_in(blocks: Iterable[str], names: Sequence[str]) -> list[dict[str, str]]:
    """Lists each environment that the text may be about.

    One that a program reports outranks one that is only listed.
    """
    parts = list(blocks)
    groups = _claims_by_environment(parts, names)
    sure_enough = _trust_in_torch(_in_question(groups, parts))
    found = []
    for claims in groups:
        versions = _versions_of(claims, names)
        if _trust_in_torch(claims) >= sure_enough and versions not in found:
            found.append(versions)
    return found


def _in_question(groups: list[list[Claim]], parts: Sequence[str]) -> list[Claim]:
    """Picks the environment that a text is about.

    It prefers the one that is said to fail, then the one with the surest torch version, then the one beside the error.
    """
    if len(groups) == 1 or len(parts) != 1:  # a long log is not read a second time for this
        return max(reversed(groups), key=_trust_in_torch)
    text = unescape(parts[0]).lower()
    beside_the_error = _beside_the_last_error(groups, text)

    def likelihood(number: int) -> tuple[int, ...]:
        trust = _trust_in_torch(groups[number])
        after = groups[number - 1][-1].at if number else 0
        heading = _last_heading(text[after : groups[number][0].at])
        return trust >= Trust.LISTED, _says_it_fails(heading), trust, number == beside_the_error, number

    return groups[max(range(len(groups)), key=likelihood)]


def _beside_the_last_error(groups: list[list[Claim]], text: str) -> int | None:
    """Returns the index of the last environment before the last error, or else of the first after it."""
    errors = [found.start() for found in _AN_ERROR.finditer(text)]
    if not errors:
        return None
    before = [number for number, claims in enumerate(groups) if claims[0].at < errors[-1]]
    return max(before, default=0)


def _last_heading(lead: str) -> str:
    """Returns the last heading above a list of versions, with the start of the line on which they begin."""
    *lines, own_line = lead.split("\n")
    headings = [line for line in lines[-_HEADING_REACH:] if _A_HEADING.search(line)]
    return " ".join([*headings[-1:], own_line])


def _says_it_fails(heading: str) -> int:
    """Returns 1 if the heading says that it fails, -1 if it says that it works, and 0 for neither or both."""
    rest, failures = _FAILS.subn("", heading)
    return bool(failures) - bool(_WORKS.search(rest))


def _trust_in_torch(claims: list[Claim]) -> int:
    return max((claim.trust for claim in claims if claim.name == TORCH), default=-1)


def _versions_of(claims: list[Claim], names: Sequence[str]) -> dict[str, str]:
    """Returns one environment's versions. Of two for one package, the surer wins, and then the later."""
    found: dict[str, Claim] = {}
    for claim in claims:
        earlier = found.get(claim.name)
        found[claim.name] = _prevailing(earlier, claim) if earlier else claim
    return {name: found[name].version for name in names if name in found}


def _prevailing(earlier: Claim, later: Claim) -> Claim:
    vague, exact = sorted((earlier.version, later.version), key=len)
    if _spells_out(exact, vague):
        return later._replace(trust=max(earlier.trust, later.trust), version=exact)
    return earlier if earlier.trust > later.trust else later


def _spells_out(exact: str, vague: str) -> bool:
    """Tells whether `exact` is a fuller form of `vague`, as 2.3.1+cu121 is of 2.3.1, and 2.3.1 of 2.3."""
    if exact.startswith(f"{vague}+"):
        return True
    is_a_series = vague.count(".") == 1
    return is_a_series and exact.startswith(f"{vague}.")


def _claims_by_environment(blocks: Iterable[str], names: Sequence[str]) -> list[list[Claim]]:
    """Groups the claims into environments. Two that contradict each other are split at the widest gap between them."""
    groups = []
    current: list[Claim] = []
    for claim in _claims_in(blocks, names):
        rival = _last_sure_claim(claim.name, current)
        current.append(claim)
        if rival is not None and _contradicts(current[rival], claim):
            border = _widest_gap(current, after=rival)
            groups.append(current[:border])
            current = current[border:]
    return [*groups, current]


def _widest_gap(claims: list[Claim], after: int) -> int:
    """Returns the index of the claim that follows the widest gap in the text. Of equal gaps, it takes the last."""
    numbers = range(after + 1, len(claims))
    return max(reversed(numbers), key=lambda number: claims[number].at - claims[number - 1].at)


def _last_sure_claim(name: str, claims: list[Claim]) -> int | None:
    """Returns the index of the last sure claim about a package, if that package tells environments apart."""
    if name not in _DECIDES_THE_ENVIRONMENT:
        return None
    for number in reversed(range(len(claims))):
        if claims[number].name == name and claims[number].trust >= Trust.LISTED:
            return number
    return None


def _contradicts(earlier: Claim, later: Claim) -> bool:
    if later.is_from_installer or later.trust < Trust.LISTED:
        return False
    one, other = earlier.version, later.version
    agree = same(later.name, one, other) or same(later.name, other, one) or other.startswith(f"{one}.")
    return not agree


def _claims_in(blocks: Iterable[str], names: Sequence[str]) -> list[Claim]:
    """Lists each version that the text gives for these packages, in the text's order."""
    spellings = {name: name for name in names}
    spellings |= {alias: name for alias, name in ALIASES.items() if name in names}
    by_name: dict[str, list[Claim]] = {name: [] for name in names}
    offset = 0
    for block in blocks:
        text = unescape(block).lower()
        for spelling, name in spellings.items():
            if spelling.partition("-")[0] in text:  # a pattern is slow to compile
                by_name[name] += _claims_about(name, spelling, text, offset)
        if "python" in by_name and (folder := _PYTHON_FOLDER.search(text)):
            version = ".".join(folder.groups())
            by_name["python"].append(Claim(offset + folder.start(), "python", Trust.PATH, version))
        offset += len(text)

    return sorted(claim for claims in by_name.values() for claim in claims[-_CLAIMS_KEPT:])


@cache
def _mention(name: str) -> re.Pattern[str]:
    spelled = re.escape(name).replace(r"\-", "[-_]")
    return re.compile(
        rf"{spelled}(?<![\w.-]{spelled})(?:(?P<label>{_LABEL})|\", \"version)?(?P<gap>{_GAP})"
        rf"(?P<version>{_VERSION})(?![\d+]|\.[\dx*])"
        rf"(?:(?: with cuda \w+)?\s+\(you have (?P<actual>{_VERSION}))?"
    )


def _claims_about(name: str, spelling: str, text: str, offset: int) -> Iterator[Claim]:
    for mention in islice(_mention(spelling).finditer(text), _MENTIONS_READ):
        version = mention["actual"] or mention["version"]
        if not _is_a_version_of(name, version):
            continue
        at = offset + mention.start()
        lead = _line_before(mention, 200)
        is_from_installer = _is_from_installer(mention, lead)
        if is_from_installer or mention["actual"]:
            yield Claim(at, name, Trust.STATED, version, is_from_installer)
        elif not _is_not_installed(mention, lead) and (trust := _trust(mention, lead)) is not None:
            yield Claim(at, name, trust, version)


def _line_before(mention: re.Match[str], limit: int) -> str:
    start = max(0, mention.start() - limit)
    return mention.string[start : mention.start()].rpartition("\n")[2]


def _is_from_installer(mention: re.Match[str], lead: str) -> bool:
    was_added = lead == " + "  # as uv lists it
    if was_added or lead.endswith("you have "):
        return True
    return mention["gap"] == "-" and "successfully installed " in _line_before(mention, 5_000)


def _is_not_installed(mention: re.Match[str], lead: str) -> bool:
    names_a_folder = lead.endswith("/") and mention.string.startswith("/", mention.end())
    is_a_marker = mention["label"] == "_version" and "=" in mention["gap"]
    was_removed = lead == " - " and mention["gap"] == "=="  # as uv lists it
    if names_a_folder or is_a_marker or was_removed or _GOES_ON_AS_PROSE.match(mention.string, mention.end()):
        return True
    return bool(_NOT_INSTALLED.search(lead[-40:]) or _COMMAND.search(lead))


def _trust(mention: re.Match[str], lead: str) -> Trust | None:
    if lead.endswith("[conda] "):  # collect_env lists the conda on PATH, which may not be the Python that ran
        return Trust.PATH
    has_a_colon = ":" in mention["gap"]
    if has_a_colon or not _AFTER_A_WORD.search(lead):
        return Trust.STATED if mention["label"] else Trust.LISTED
    if _SAYS_IT_IS_THEIRS.search(lead):
        return Trust.STATED if mention["label"] else Trust.MENTION
    return None


def _is_a_version_of(name: str, text: str) -> bool:
    return parse(text) is not None and (name != "python" or text.startswith(("2.", "3.")))
