"""libraries.zip, and the requirements that are worked out for it."""

import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchfarm.facts.contents.block_layouts import COLUMNS
from torchfarm.facts.libraries.archive import FILE_NAME, Archive
from torchfarm.facts.libraries.catalog import shipped_catalog
from torchfarm.facts.libraries.features import Module, Name
from torchfarm.farm.libraries.recording import shipped_choices
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput


def implied(catalog, package):
    return [sorted(map(str, catalog.requirements(release).implied)) for release in catalog.releases(package)]


def test_imports_that_always_run_limit_the_other_library(index, recorded):
    index.add("hub", "1.0", code="old = 1")
    index.add("hub", "2.0", code="old = new = 1")
    index.add("hub", "3.0", code="new = 1")
    index.add("lib", "1.0", code="from . import part", files={"lib/part.py": "from hub import old"})
    index.add("lib", "2.0", code="import hub\nvalue = hub.new\nfrom hub import old")
    guarded = "try:\n    from hub import old\nexcept ImportError: pass\ndef use():\n    from hub import new"
    index.add("lib", "3.0", code=guarded, files={"lib/unused.py": "from hub import old"})
    index.add("lib", "4.0", code="from hub import never")
    index.add(
        "lib", "5.0", code="if is_torch_available():\n    from hub import new\nif other():\n    from hub import old"
    )
    assert implied(recorded("lib", "hub"), "lib") == [["hub<3.0"], ["hub<3.0,>=2.0"], [], [], ["hub>=2.0"]]


def test_a_name_that_is_imported_years_after_it_seems_to_have_gone_sets_no_limit(index, recorded):
    index.add("hub", "1.0", code="old = 1")
    index.add("hub", "2.0")
    index.add("lib", "1.0", code="from hub import old", day="2024-01-01")
    assert implied(recorded("lib", "hub"), "lib") == [[]]


def test_the_oldest_torch_comes_from_the_extra_and_the_librarys_own_check(index, recorded):
    extra = ["torch>=2.2,<2.7; extra == 'torch'", "torch>=9; extra == 'dev'"]
    index.add("lib", "1.0", requires=extra)
    index.add("lib", "2.0", requires=extra, code="print('Disabling PyTorch because PyTorch >= 2.10 is required')")
    assert implied(recorded("lib"), "lib") == [["torch>=2.2"], ["torch>=2.10"]]


def test_an_update_reads_only_new_releases_and_equals_a_fresh_recording(index, recorded, tmp_path):
    index.add("hub", "1.0", "1.5", code="def old(size): ...")
    index.add("lib", "1.0", code="from hub import old")
    assert implied(recorded("lib", "hub"), "lib") == [[]]
    index.add("hub", "1.2", "2.0", code="class New: ...")
    index.add("hub", "1.0", yanked=True)
    index.requests.clear()
    catalog = recorded("lib", "hub")
    assert {path.split("-")[1] for path in index.requests if "/files/" in path} == {"1.2", "2.0"}
    assert implied(catalog, "lib") == [["hub<2.0,>=1.5"]]
    assert [catalog.defining(name) for name in ("old", "New", "New.absent")] == [["hub"], ["hub"], []]
    recorded("lib", "hub", file="fresh.zip")
    assert (tmp_path / "fresh.zip").read_bytes() == (tmp_path / "libraries.zip").read_bytes()


def test_what_cannot_be_read_stays_as_it_was(index, recorded):
    index.add("lib", "1.0", code="name = 1")
    recorded("lib")
    index.publish("lib-2.0-py3-none-any.whl", b"damaged")
    assert recorded("lib", troubles=1).presence("lib", Name("lib", "name")).has == ("1.0",)
    index.fault = lambda path: 401
    assert recorded("lib", troubles=1).presence("lib", Name("lib", "name")).has == ("1.0",)


def test_a_damaged_file_or_another_format_is_a_clear_error(tmp_path):
    (tmp_path / "damaged.zip").write_text("damaged")
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as file:
        file.writestr("manifest.json", '{"format": 99}')
    for name, words in {"damaged.zip": "is damaged", "newer.zip": "has format 99"}.items():
        with pytest.raises(BadInput, match=words):
            Archive(tmp_path / name).modules  # noqa: B018


KEYS = st.builds(str.__add__, st.sampled_from(["", "c:A", "x" * 200]), st.text("ab .é", max_size=6))


@settings(derandomize=True)
@given(st.dictionaries(KEYS, st.integers(1, 2**300), min_size=1))
def test_a_block_gives_back_its_rows(rows):
    rows = dict(sorted(rows.items()))
    assert list(COLUMNS.read(COLUMNS.write(rows)).items()) == list(rows.items())


def test_the_shipped_file_leaves_room_in_a_wheel_of_8_mb():
    assert (bundled.PUBLISHED_RESULTS / FILE_NAME).stat().st_size < 5_000_000


def test_every_chosen_library_ships():
    catalog = shipped_catalog()
    assert [package for package in shipped_choices() if not catalog.releases(package)] == []
    assert catalog.presence("pillow", Module("PIL.Image")).has and catalog.packages_importing_as("PIL") == ["pillow"]
    assert catalog.not_looked_up == []
