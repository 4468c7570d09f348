import pytest

from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.gpus.simulated_card import GIB, listed_memory, sample_card, simulated_card


@pytest.mark.parametrize(
    ("typed", "name", "size", "doubt"),
    [
        ("rtx3060", "RTX 3060", 12, "also comes with 8 GiB"),
        ("NVIDIA GeForce RTX 3060 Laptop GPU", "RTX 3060 Laptop", 6, ""),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX PRO 6000 Blackwell", 96, ""),
        ("NVIDIA A100-SXM4-80GB", "A100", 80, ""),
        ("NVIDIA A100 80GB PCIe MIG 1g.10gb", "A100", 10, ""),
        ("GPU 0: NVIDIA GeForce RTX 3070 (UUID: GPU-5a1f-77)", "RTX 3070", 8, ""),
        ("sm_86", "RTX 3090", 24, ""),
        ("RTX 50 series", "RTX 5090", 32, ""),
        ("MX450", "MX450", 16, "not known, so it got the T4's"),
    ],
)
def test_a_card_has_its_own_name_and_memory(typed, name, size, doubt):
    card = simulated_card(typed)
    assert (card.name, card.memory / GIB, bool(card.doubt)) == (name, size, bool(doubt))
    assert doubt in card.doubt


def test_every_listed_card_can_be_named():
    for name, sizes in listed_memory().items():
        card = simulated_card(name)
        assert (card.name, card.memory) == (name, sizes[0] * GIB)


def test_an_architecture_has_the_memory_that_it_has_in_a_matrix():
    for name in ARCHITECTURES:
        assert simulated_card(name).memory == sample_card(name).memory
