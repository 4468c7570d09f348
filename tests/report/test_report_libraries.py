"""The libraries' view, in a real Chromium."""

import pytest
from kit.library_searches import TARGETS, search, trial
from report_samples import MARKUP, with_gpus

from torchfarm.facts.results.library_searches import PassedOver
from torchfarm.facts.results.records import Results
from torchfarm.site import libraries
from torchfarm.support.text import printable

expect = pytest.importorskip("playwright.sync_api", reason="the page's tests need Playwright").expect

SEARCHES = [
    search(
        "kernels",
        "2.8.0",
        trial("2.0", imports=["cpu"], fails=["sm_75"], launches=["sm_86"]),
        trial("1.0", works=["sm_75"]),
    ),
    search("models", "2.8.0", trial("5.0", works=TARGETS)),
    search("kernels", "2.1.2", trial("2.0", fails=TARGETS[:2], no_kernels=["sm_86"])),
    search(
        "models",
        "2.1.2",
        trial("5.0", MARKUP, fails=TARGETS[:2], no_kernels=["sm_86"]),
        trial("4.9", works=TARGETS[:2]),
        passed_over=[PassedOver(oldest="4.10", newest="4.57", reason="needs torch>=2.2")],
    ),
]


def searched():
    return with_gpus().model_copy(update={"libraries": SEARCHES})


def pills(page):
    expect(page.locator("table.libraries")).to_be_visible()
    return page.locator("table.libraries a.pill").all_inner_texts()


@pytest.mark.parametrize("is_loaded_on_demand", [False, True])
def test_each_target_shows_its_own_release(visit, monkeypatch, is_loaded_on_demand):
    monkeypatch.setattr(libraries, "_MOST_BYTES_IN_THE_PAGE", 0 if is_loaded_on_demand else 10**6)
    page = visit(searched(), view="libraries")
    assert pills(page) == ["○ 2.0", "✓ 1.0", "✓ 5.0", "✗ none", "✓ 4.9"]
    expect(page.get_by_role("row").filter(has_text="4.9")).to_contain_text("not on sm_86")
    assert pills(visit(searched(), view="libraries", gpu="T4")) == ["✓ 1.0", "✓ 5.0", "✗ none", "✓ 4.9"]
    assert page.locator("table.libraries a.pill:not(.simulated)").count() == 0
    assert pills(visit(searched(), view="libraries", gpu="sm_86")) == ["○ 2.0", "✓ 5.0"]
    expect(page.get_by_text("torch 2.1.2 has no kernels for this GPU")).to_be_visible()


def test_another_gpu_or_system_is_told_that_nothing_ran_there(visit):
    page = visit(searched(), view="libraries", gpu="RTX 4090", os="windows")
    expect(page.get_by_text("The libraries were not run on RTX 4090.")).to_be_visible()
    expect(page.get_by_text("None of this ran on Windows.")).to_be_visible()


def test_a_release_opens_to_the_runs_and_their_errors_as_text(visit):
    page = visit(searched(), view="libraries", gpu="sm_75")
    page.get_by_role("link", name="✓ 4.9").click()
    card = page.locator("table.libraries .card")
    assert card.locator("dt").all_inner_texts() == ["5.0", "4.10 to 4.57", "4.9"]
    expect(card.locator(".message")).to_have_text(printable(MARKUP))
    expect(card).to_contain_text("Not run: needs torch>=2.2.")
    expect(card).to_contain_text("torchfarm recommend --os linux --gpu sm_75 --keep torch==2.1 --keep models")
    page.get_by_role("link", name="✓ 4.9").click()
    expect(card).to_have_count(0)


def test_a_report_of_searches_alone_opens_on_them_and_one_without_has_no_tab(visit):
    assert pills(visit(Results(libraries=SEARCHES)))
    page = visit(with_gpus())
    page.reload()
    expect(page.get_by_role("link", name="Table")).to_be_visible()
    expect(page.get_by_role("link", name="Libraries")).to_have_count(0)
