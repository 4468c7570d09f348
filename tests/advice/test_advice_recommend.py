import pytest
from advice_samples import BROKEN, HEALTHY, cell, cell_of, recommend, repro, results
from hypothesis import given, settings
from hypothesis import strategies as st

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.recommendation import parse_keeps
from torchfarm.facts.results.records import CellResult
from torchfarm.support.errors import BadInput

CELLS = [
    cell("3.10", "2.3.1", "0.0.27"),
    cell("3.12", "2.3.1", "0.0.27"),
    cell("3.12", "2.5.1", "0.0.28.post3"),
    cell("3.12", "2.5.1", None),
    cell("3.12", "2.10.0", "0.0.34"),
    cell("3.12", "2.3.0", "0.0.26.post1", *repro("triton-tokenize-error")),
    cell("3.12", "2.16.0", "0.0.35", BROKEN),
]


def ranked(cells: list[CellResult], *keeps: str, **versions: str) -> list[str]:
    machine = Machine(os="linux", packages=versions)
    return [cell_of(offer).id for offer in recommend(results(*cells), machine, *keeps).offers]


def test_without_a_start_the_newest_comes_first_and_has_xformers_only_on_request() -> None:
    cells = [*CELLS, cell("3.12", "2.16.0", None)]
    assert ranked(cells)[0] == "3.12-2.16.0-none"
    assert ranked(cells, "xformers>0")[:2] == ["3.12-2.10.0-0.0.34", "3.12-2.5.1-0.0.28.post3"]
    assert not any("xformers" in offer.command.text for offer in recommend(results(*CELLS), Machine()).offers)


def test_two_cells_that_installed_the_same_are_one_offer() -> None:
    assert len(ranked([cell("3.12", "2.5.1", "0.0.29", id=name) for name in ("latest", "pinned")])) == 1


def test_anyattn_comes_before_removing_xformers() -> None:
    cells = [cell("3.12", "2.3.0", None), CELLS[5]]
    assert ranked(cells, torch="2.3.0", xformers="0.0.26.post1")[0] == CELLS[5].id


@pytest.mark.parametrize(
    "pin", ["torch==2.5.1", "Torch==2.5.1+cu121", "torch==2.5", "torch==2.5.*", "pytorch = v2.5.1", "torch>=2.4,<2.6"]
)
def test_a_pin_can_be_written_in_many_ways(pin: str) -> None:
    assert ranked(CELLS, pin) == ["3.12-2.5.1-none"]


def test_python_and_absence_can_be_kept() -> None:
    assert ranked(CELLS, "python==3.10") == ["3.10-2.3.1-0.0.27"]
    theirs = Machine(packages={"python": "3.12.1", "torch": "2.5.1", "xformers": "0.0.28.post3"})
    without = recommend(results(*CELLS[1:]), theirs, "xformers==none")
    assert [offer.command.packages.get("xformers") for offer in without.offers] == ["none"] * len(without.offers)
    assert cell_of(without.offers[0]).id == "3.12-2.5.1-none"


@pytest.mark.parametrize("pin", ["torch==2.1", "torch==2.5.0", "xformers==0.0.28", "python==3.1", "torch==2.16.0"])
def test_a_pin_that_nothing_working_honours_gets_no_offer(pin: str) -> None:
    answer = recommend(results(*CELLS), Machine(), pin)
    assert answer.offers == []
    assert answer.nearest
    assert pin in (answer.reason or "")


def test_the_nearest_to_an_untested_pin_is_the_nearest_version() -> None:
    answer = recommend(results(*CELLS), Machine(), "torch==2.5.0")
    assert answer.nearest[0].plan.versions["torch"] == "2.5.1"


def test_a_misspelt_name_gets_the_right_one() -> None:
    assert "Did you mean 'xformers'?" in (recommend(results(*CELLS), Machine(), "xformer==0.0.27").reason or "")


@pytest.mark.parametrize("pins", [["==2.5"], ["torch=="], ["torch==new"], ["torch>=x"], ["torch==2.5", "torch==2.3"]])
def test_malformed_pins_are_refused(pins: list[str]) -> None:
    with pytest.raises(BadInput, match="--keep"):
        parse_keeps(pins)


def test_the_smallest_change_comes_first() -> None:
    assert ranked(CELLS, python="3.12.1", torch="2.3.0", xformers="0.0.26.post1")[0] == "3.12-2.3.1-0.0.27"
    assert ranked(CELLS, python="3.12.1", torch="2.5.1+cu124", xformers="0.0.27")[0] == "3.12-2.5.1-0.0.28.post3"


def test_a_package_is_neither_dropped_nor_added_without_need() -> None:
    cells = [cell("3.12", "2.5.1", None), cell("3.12", "2.3.1", "0.0.27")]
    assert ranked(cells, torch="2.5.1", xformers="0.0.27")[0] == "3.12-2.3.1-0.0.27"
    assert ranked(CELLS, torch="2.5.1", xformers="none")[0] == "3.12-2.5.1-none"


def test_anyattn_comes_after_what_works_by_itself() -> None:
    assert ranked(CELLS, "torch==2.3", torch="2.3.0", xformers="0.0.26.post1")[:3] == [
        CELLS[1].id,
        CELLS[0].id,
        CELLS[5].id,
    ]


@pytest.mark.parametrize("awkward", [{"force": True, "metadata_allows": False}, {"from_source": ["xformers"]}])
def test_a_plain_install_is_preferred_unless_the_other_is_already_there(awkward: dict[str, object]) -> None:
    cells = [cell("3.12", "2.5.1", "0.0.29", **awkward), cell("3.12", "2.5.1", "0.0.28")]
    assert ranked(cells, "xformers>0")[0] == "3.12-2.5.1-0.0.28"
    assert ranked(cells, python="3.12.1", torch="2.5.1", xformers="0.0.29")[0] == "3.12-2.5.1-0.0.29"


def test_a_package_that_the_person_lacks_is_not_added_and_any_patch_of_python_is_kept() -> None:
    more = cell("3.12", "2.5.1", None, id="with torchvision", also={"torchvision": "0.20.1"})
    more.requested["torchvision"] = "0.20.1"
    assert ranked([more, *CELLS], "python==3.12.1", torch="2.5.1", xformers="none")[0] == "3.12-2.5.1-none"


TORCHES = st.sampled_from(["2.1.0", "2.1.2", "2.10.0", "2.5.1"])
FATES = st.sampled_from(["works", "broken", "error", "unresolvable"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(TORCHES, FATES), TORCHES, TORCHES)
def test_offers_are_exactly_the_working_cells_of_the_kept_series(fates: dict[str, str], kept: str, now: str) -> None:
    cells = [
        cell("3.11", torch, None, BROKEN if fate == "broken" else HEALTHY, id=torch)
        if fate in ("works", "broken")
        else cell("3.11", torch, None, id=torch, status=fate)
        for torch, fate in fates.items()
    ]
    series = kept.rpartition(".")[0]
    expected = {torch for torch, fate in fates.items() if fate == "works" and torch.startswith(f"{series}.")}
    offered = ranked(cells, f"torch=={series}", torch=now)
    assert set(offered) == expected
    assert now not in expected or offered[0] == now


def test_a_series_of_python_keeps_a_pin_on_one_of_its_later_patches() -> None:
    answer = recommend(results(*CELLS), Machine(os="linux"), "python>=3.12.1", "torch==2.16.0", "xformers==0.0.35")
    assert answer.nearest and "python" not in " ".join(answer.given_up_by(answer.nearest[0])).lower()
