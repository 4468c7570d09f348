"""The choice of releases to run, against trying them all."""

import random

import pytest

from torchfarm.farm.search.newest_release import Candidate, releases_to_try


def played(candidates, targets, outcome):
    """Returns each target's outcomes by release. `outcome` gives None for a release that does not install."""
    seen = {target: {} for target in targets}
    questions, reply = releases_to_try(candidates, targets), None
    while True:
        try:
            candidate, asked = questions.send(reply)
        except StopIteration:
            return seen
        assert asked
        reply = {target: outcome(int(candidate.version), target) for target in asked}
        reply = None if None in reply.values() else reply
        for target in reply or ():
            assert int(candidate.version) not in seen[target], "it was run twice"
            seen[target][int(candidate.version)] = reply[target]


def newest(outcomes):
    return max((release for release, outcome in outcomes.items() if outcome == "works"), default=None)


def numbered(count, asking=(), old=()):
    return [Candidate(str(n), "torch>=9" if n in asking else "", n in old) for n in range(count, 0, -1)]


@pytest.mark.parametrize("seed", range(300))
def test_it_finds_what_running_every_release_would(seed):
    """Releases work and fail in any order. Those that ask for another torch are right about it."""
    chance = random.Random(seed)
    releases, targets = range(1, chance.randint(1, 25) + 1), ["cpu", "sm_75", "sm_86"]
    asking = {n for n in releases if chance.random() < 0.3}
    refused = {n for n in releases if chance.random() < 0.2}
    share = chance.random()
    truth = {
        target: {n: "works" if n not in asking and chance.random() < share else "fails" for n in releases}
        for target in targets
    }
    seen = played(numbered(len(releases), asking), targets, lambda n, on: None if n in refused else truth[on][n])
    installable = set(releases) - refused
    for target in targets:
        best = newest({n: truth[target][n] for n in installable})
        assert newest(seen[target]) == best
        if installable:
            assert max(installable) in seen[target], "what an installer takes is always run"
        assert not best or min(seen[target]) == best, "nothing older is run"


def test_releases_that_ask_for_another_torch_are_passed_over_but_for_the_two_ends():
    seen = played(numbered(50, asking=range(11, 51)), ["cpu"], lambda n, _: "works" if n <= 10 else "fails")
    assert seen["cpu"] == {50: "fails", 10: "works", 11: "fails"}


def test_one_that_works_although_it_asks_for_another_torch_is_found():
    seen = played(numbered(50, asking=range(11, 51)), ["cpu"], lambda n, _: "works" if n <= 13 else "fails")
    assert list(seen["cpu"]) == [50, 10, 11, 12, 13, 14]


def test_the_search_ends_soon_after_the_torchs_own_time():
    seen = played(numbered(50, old=range(1, 46)), ["cpu"], lambda *_: "fails")
    assert min(seen["cpu"]) == 44


def test_a_gpu_that_cannot_answer_is_not_asked_again():
    outcomes = {"cpu": "fails", "sm_120": "no-kernels", "sm_86": "no-answer"}
    seen = played(numbered(3), list(outcomes), lambda _, target: outcomes[target])
    assert [len(seen[target]) for target in outcomes] == [3, 1, 1]
