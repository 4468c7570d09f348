"""The GPUs that a reader of the page can pick."""

from typing import Any

from torchfarm.facts.gpus.architectures import architecture_name
from torchfarm.facts.gpus.cards import CARDS
from torchfarm.facts.gpus.makers import WORDS
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.site.patterns import for_javascript

ANY_GPU = "all"
_OTHER_MAKERS = {"amd": ("AMD", "Radeon"), "intel": ("Intel", "Arc"), "apple": ("Apple", "M series")}


def architectures(index: Index) -> list[str]:
    """Lists the architectures of the known cards and of the results, oldest first."""
    names = {*map(architecture_name, CARDS.values()), *(target.name for target in index.gpus)}
    return sorted((name for name in names if name.removeprefix("sm_").isdecimal()), key=lambda name: Target(name).order)


def gpu_options(index: Index) -> dict[str, str | None]:
    """Gives the `--gpu` of each choice. Results in which nothing was tried on a GPU answer for none."""
    options: dict[str, str | None] = {ANY_GPU: None, CPU.name: "none"}
    if index.gpus:
        options |= {name: name for name in (*architectures(index), "amd", "intel")}
    return options


def makers_data() -> list[dict[str, Any]]:
    """Describes each maker, with the words that give it away in a card's name. The first that fits counts."""
    makers = []
    for name, words in WORDS.items():
        title, cards = _OTHER_MAKERS.get(name, (None, None))
        makers.append({"name": name, "title": title, "cards": cards, "words": for_javascript(rf"(?i)\b(?:{words})\b")})
    return makers
