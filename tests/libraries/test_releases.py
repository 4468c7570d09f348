import itertools

from packaging.specifiers import SpecifierSet
from packaging.tags import parse_tag
from packaging.version import Version

from torchfarm.facts.libraries.releases import Platform, Release, wheels_of
from torchfarm.facts.systems import GLIBC_MINOR, MACOS_RELEASE, SYSTEMS
from torchfarm.farm.resolve.wheel_tags import accepted_tags

PYTHONS = ["py3-none", "py2-none", "py39-none", "cp311-cp311", "cp310-abi3", "cp313-cp313t", "pp310-pypy310_pp73"]
PLATFORMS = ["win_amd64", "win32", "manylinux2014_x86_64", "manylinux_2_39_x86_64", "manylinux_2_28_aarch64"]
PLATFORMS += ["musllinux_1_2_x86_64", "macosx_14_0_arm64", "macosx_26_0_arm64", "macosx_10_9_universal2"]


def release(*tags, python=""):
    wheels = wheels_of(each for tag in tags for each in parse_tag(tag))
    return Release("lib", Version("1"), None, SpecifierSet(python), wheels, is_source_only=not tags)


def test_a_wheel_fits_where_packaging_says_so():
    tags = ["py3-none-any", *map("-".join, itertools.product(PYTHONS, PLATFORMS))]
    for tag, system, python in itertools.product(tags, SYSTEMS.values(), ["3.8", "3.11", "3.13"]):
        platform = Platform(system.name, python, f"2.{GLIBC_MINOR}", str(MACOS_RELEASE))
        assert release(tag).has_wheel(platform) == bool(parse_tag(tag) & accepted_tags(python, system)), (tag, platform)


def test_what_the_tags_tell():
    compiled = release("cp310-abi3-manylinux_2_28_x86_64", "cp310-abi3-macosx_14_0_arm64", python="<3.12")
    assert (compiled.pythons("linux"), compiled.pythons("windows")) == (["3.10", "3.11"], [])
    assert (compiled.oldest_glibc("linux"), compiled.oldest_glibc("macos"), compiled.is_compiled) == (
        "2.28",
        "14.0",
        True,
    )


def test_a_source_archive_installs_where_its_python_is_allowed():
    source = release(python=">=3.9.2,<3.12")
    assert [source.installs_on(Platform("windows", each)) for each in ("3.8", "3.9", "3.12")] == [False, True, False]
    assert not source.has_wheel(Platform("windows"))
