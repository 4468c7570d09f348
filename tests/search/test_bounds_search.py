"""The search, against a sweep of every release."""

import math
import random

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfarm.farm.search.bounds import bounds_of
from torchfarm.farm.search.bounds_search import MOST_STARTS, MOST_STARTS_WITH_NO_PASS, CellSearch, Trial, search
from torchfarm.farm.search.bounds_text import bounds_text


def releases(count):
    return [Version(f"1.{minor}") for minor in range(count)]


def answer_for(declared, count, *cells):
    """Each cell gives, for a minor version, each test's verdict, or None if it cannot be installed."""
    searches = []
    for number, verdicts in enumerate(cells):

        def run(release, verdicts=verdicts):
            tests = verdicts(release.minor)
            if tests is None:
                return Trial(obstacle="refused")
            passed = frozenset(name for name, passes in tests.items() if passes)
            return Trial(passed, dict.fromkeys(tests.keys() - passed, "Error"))

        searches.append(CellSearch(f"cell{number}", releases(count), SpecifierSet(declared), run))
    return bounds_of(search(searches), "core", SpecifierSet(declared))


def differing(answer, kind):
    found = set()
    for difference in answer.differences:
        if difference.kind == kind:
            found.update(map(Version, difference.releases))
    return found


@pytest.mark.parametrize("seed", range(400))
def test_it_finds_what_a_sweep_finds_in_few_runs(seed):
    chance = random.Random(seed)
    count = chance.randint(1, 120)
    low, high = sorted(chance.randrange(count) for _ in range(2))
    inside = chance.randint(low, high)
    refused = {minor for minor in range(count) if chance.random() < 0.15} - {inside}
    broken = {"broken": False} if seed % 3 == 0 else {}
    # One declared end lies where the tests pass. The other is anywhere, or absent.
    declared = chance.choice(
        [
            f">=1.{inside}",
            f"<=1.{inside}",
            f">=1.{inside},<=1.{chance.randint(inside, count)}",
            f">=1.{chance.randint(0, inside)},<=1.{inside}",
        ]
    )

    def verdicts(minor):
        return None if minor in refused else {"new": minor >= low, "old": minor <= high, **broken}

    answer = answer_for(declared, count, verdicts)
    installable = {each for each in releases(count) if each.minor not in refused}
    passing = {each for each in installable if low <= each.minor <= high}
    assert (answer.oldest, answer.newest) == (str(min(passing)), str(max(passing)))
    assert answer.always_failing.keys() == broken.keys()
    assert set(Requirement(answer.requirement).specifier.filter(installable)) == passing
    allowed = set(SpecifierSet(declared).filter(installable))
    assert differing(answer, "allowed-but-fails") & installable == allowed - passing
    assert differing(answer, "refused-but-works") & installable == passing - allowed
    assert len(answer.runs) <= MOST_STARTS + 2 * (math.ceil(math.log2(count)) + 2)
    ran = {Version(run.release) for run in answer.runs}
    assert set(map(Version, answer.not_run)) & installable == passing - ran


@pytest.mark.parametrize("seed", range(200))
def test_whatever_the_pattern_both_ends_ran_and_nothing_between_was_seen_to_fail(seed):
    chance = random.Random(seed)
    table = [{"a": chance.random() < 0.7, "b": chance.random() < 0.7} for _ in range(30)]
    answer = answer_for("", 30, table.__getitem__)
    assert bounds_text(answer)
    if answer.oldest is None:
        assert not any(all(table[Version(run.release).minor].values()) for run in answer.runs)
        return
    inside = [run for run in answer.runs if Version(answer.oldest) <= Version(run.release) <= Version(answer.newest)]
    assert (inside[0].release, inside[-1].release) == (answer.oldest, answer.newest)
    for run in inside:
        assert all(table[Version(run.release).minor][test] for test in {"a", "b"} - answer.always_failing.keys())


def test_a_right_declaration_takes_four_runs():
    answer = answer_for(">=1.20,<1.70", 100, lambda minor: {"test": 20 <= minor < 70})
    assert [run.release for run in answer.runs] == ["1.19", "1.20", "1.69", "1.70"]
    assert "That agrees with what ran." in bounds_text(answer)


def test_a_test_that_fails_at_both_declared_ends_is_not_excused_if_it_passes_between():
    answer = answer_for("", 40, lambda minor: {"easy": True, "picky": 15 <= minor <= 25})
    assert (answer.oldest, answer.newest, answer.always_failing) == ("1.15", "1.25", {})


def test_a_declaration_that_misses_altogether():
    answer = answer_for(">=1.30", 40, lambda minor: {"test": 5 <= minor <= 22})
    assert answer.requirement == "core>=1.5,<1.23"
    assert [(each.kind, each.seen_at) for each in answer.differences] == [
        ("refused-but-works", "1.5"),
        ("allowed-but-fails", "1.23"),
    ]


@pytest.mark.parametrize("verdicts", [lambda minor: {"a": False}, lambda minor: {"a": minor < 9, "b": minor > 50}])
def test_where_nothing_passes_it_gives_up_and_declares_nothing(verdicts):
    answer = answer_for("", 100, verdicts)
    assert (answer.oldest, answer.newest, answer.requirement) == (None, None, None)
    assert len(answer.runs) <= MOST_STARTS_WITH_NO_PASS


def test_an_old_cell_gives_the_oldest_and_a_new_one_the_newest():
    def old(minor):
        return {"test": 3 <= minor < 10} if minor < 12 else None

    answer = answer_for("", 20, old, lambda minor: {"test": True} if minor > 8 else None)
    assert answer.requirement == "core>=1.3"
    assert all(run.cell == "cell0" for run in answer.failed_inside)


def test_what_passes_in_the_old_cell_is_not_excused_in_the_new_one():
    def old(minor):
        return {"easy": True, "picky": minor < 10}

    answer = answer_for("", 20, old, lambda minor: old(minor) if minor > 12 else None)
    assert (answer.requirement, answer.cells_without_a_pass) == ("core>=1.0,<1.10", ["cell1"])
    assert "No release that was tried passes in cell1" in bounds_text(answer)


def test_a_cap_that_could_not_be_tested_stays():
    answer = answer_for("<1.5", 10, lambda minor: {"test": True} if 2 <= minor < 5 else None)
    assert answer.requirement == "core>=1.2,<1.5"
    assert "Unproven: it allows 1.0, 1.1, where" in bounds_text(answer)


def test_a_failure_that_a_clean_run_lacks_is_not_excused():
    def verdicts(minor):
        return {"a": True} if minor < 10 else {"a": True, "only new": True, "pytest session": False}

    answer = answer_for("", 20, verdicts)
    assert (answer.requirement, answer.always_failing) == ("core>=1.0,<1.10", {})
