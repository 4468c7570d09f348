"""Finds the architecture for a name as people write it. It refuses a name sooner than guess at it."""

import difflib
import re
import unicodedata

from torchfarm.facts.gpus.architectures import ARCHITECTURES, Architecture
from torchfarm.facts.gpus.cards import CARDS
from torchfarm.facts.gpus.makers import Maker, maker_named_in

_TRADEMARK = re.compile(r"[™®©]|\((?:tm|r)\)", re.IGNORECASE)
# nvidia-smi's table cuts a long name short, as in "NVIDIA RTX PRO 6000 Blac...".
_CUT_SHORT = re.compile(r"(\w*)\.\.\.$")
# A virtual GPU's name has letters for its board after the chip, as in "H100XM-80C".
_BOARD = re.compile(r"\b(g?[abh]\d+0)(?:dx?|l|x[lms]?)\b")
_CAPABILITIES = (
    re.compile(r"(?:sm|compute) ?([1-9]\d?)(\d)[af]?(?: ptx)?"),
    re.compile(r"(?:(?:sm|cc|compute|capability) ?)*([1-9]\d?)\.(\d)[af]?(?: ptx)?"),
)
# The words that say nothing of the architecture.
_NOISE = re.compile(
    r"""\b(?:
        gpu\ \d+ (?=\ nvidia|\ tesla) | uuid\ .*  # A line of nvidia-smi -L.
        | simulated | nvidia | nvgpu | geforce | tesla | grid | gpu | series | generation
        | laptop | notebook | mobile | (?:with\ )? max\ ?q (?:\ design)? | sff | lhr | oc | oem | embedded
        | server | workstation | founders | edition | active | ac | lc | dc
        | sxm\d? | pcie | nvl\d* | dgxs | ls | fhhl | 3e | hbm\de? | gddr\dx? | (?<=a100\ ) pg\d+\ \d+
        | mig\ \d+g\.\d+gb | (?<=\ ) \d{1,3}\ ?gi?b?  # Memory.
        | (?<=\ ) (?:[1-7]\ )? \d{1,3}[cq] (?:me)?  # A virtual GPU's share of the card.
    )\b""",
    re.VERBOSE,
)
# People leave these out, but one that they do write must be in the card's name.
_OPTIONAL = re.compile(r"quadro|rtx|gtx|gt|pro|jetson|pascal|ada|blackwell")


def architecture_of(name: str) -> Architecture:
    """Returns a card's architecture. If it cannot be simulated, a ValueError says why and offers the nearest."""
    capability = capability_of(name)
    for architecture in ARCHITECTURES.values():
        if architecture.capability == capability:
            return architecture
    raise ValueError(
        f"'{name}' has compute capability {capability}, which cannot be simulated. "
        f"The nearest that can is '{_nearest_architecture(capability)}', whose results may not hold for it."
    )


def capability_of(name: str) -> str:
    """Returns the compute capability of an NVIDIA card, such as "8.6". A ValueError says why there is none."""
    if maker_named_in(_plain(name)) not in ("nvidia", None):
        raise ValueError(f"'{name}' is not an NVIDIA GPU, and only those can be simulated. {_choices()}")

    text = _without_noise(name)
    for pattern in _CAPABILITIES:
        if match := pattern.fullmatch(text):
            return f"{match[1]}.{match[2]}"

    cards = _cards_meant(name)
    if not cards:
        raise ValueError(f"'{name}' is not a GPU that torchfarm knows. {_suggestion(text)}")
    if len({CARDS[card] for card in cards}) > 1:
        options = " or ".join(f"'{card}' ({CARDS[card]})" for card in cards)
        raise ValueError(f"'{name}' could be {options}. Give the whole name.")
    return CARDS[cards[0]]


def maker_of(name: str) -> Maker | None:
    """Names the maker of a card, whether or not its model is known. None if the name does not tell."""
    if maker := maker_named_in(_plain(name)):
        return maker
    is_a_capability = any(pattern.fullmatch(_without_noise(name)) for pattern in _CAPABILITIES)
    return "nvidia" if is_a_capability or _cards_meant(name) else None


def card_called(name: str) -> str | None:
    """Returns the card's name as `CARDS` spells it, or None for an architecture or a whole series."""
    cards = _cards_meant(name)
    is_one_card = len(cards) == 1 and not re.fullmatch(r"[GR]TX \d\d", cards[0])
    return cards[0] if is_one_card else None


def _plain(name: str) -> str:
    """Returns the name in lower case, with one space for any punctuation other than a point."""
    # Trademark signs go first, because normalising turns one into the letters TM.
    text = unicodedata.normalize("NFKC", _TRADEMARK.sub(" ", name))
    return re.sub(r"(?:[^\w.]|_)+", " ", text.lower()).strip()


def _without_noise(name: str) -> str:
    return " ".join(_NOISE.sub(" ", _BOARD.sub(r"\1", _plain(name))).split())


def _squeezed(name: str) -> str:
    return name.lower().replace(" ", "")


def _cards_meant(name: str) -> list[str]:
    """Lists the cards that a name may mean. If it is cut short, its last word is ignored or taken as a prefix."""
    name = _plain(name)
    cut = _CUT_SHORT.search(name)
    if cut is None:
        return _cards_called(_without_noise(name))
    cards = _cards_called(_without_noise(name[: cut.start()]))
    return cards or _cards_called(_without_noise(name[: cut.end(1)]), is_whole=False)


def _cards_called(text: str, is_whole: bool = True) -> list[str]:
    # A bare "50" is as likely to be sm_50 as the RTX 50 series.
    if re.fullmatch(r"\d\d", text):
        return []
    model, words = _model_and_optional_words(text)
    cards = []
    for card in CARDS:
        its_model, its_words = _model_and_optional_words(card.lower())
        fits = model == its_model if is_whole or not model else its_model.startswith(model)
        if fits and words <= its_words:
            cards.append(card)
    return cards


def _model_and_optional_words(text: str) -> tuple[str, set[str]]:
    return _squeezed(_OPTIONAL.sub("", text)), set(_OPTIONAL.findall(text))


def _nearest_architecture(capability: str) -> str:
    """Names the nearest architecture, within the major version where it can, since a binary never runs across two."""
    major, minor = map(int, capability.split("."))

    def distance(architecture: Architecture) -> tuple[int, int]:
        return abs(architecture.major - major), abs(architecture.minor - minor)

    return min(ARCHITECTURES.values(), key=distance).name


def _suggestion(text: str) -> str:
    names = {_squeezed(name): name for name in [*ARCHITECTURES, *CARDS]}
    if nearest := difflib.get_close_matches(_squeezed(text), names, n=1, cutoff=0.5):
        return f"Did you mean '{names[nearest[0]]}'? {_choices()}"
    return _choices()


def _choices() -> str:
    return f"Name a card, such as 'RTX 5090', or one of {', '.join(ARCHITECTURES)}."
