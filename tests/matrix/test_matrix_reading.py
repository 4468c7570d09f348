import itertools
import random

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfarm.farm.matrix.cells import cells_of, select
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.matrix.values import expand_range, parse_value
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput

RELEASES = {
    "torch": ["1.13.1", "2.0.0", "2.0.1", "2.1.0", "2.1.2", "2.10.0"],
    "xformers": ["0.0.26", "0.0.26.post1", "0.0.27"],
}
CLEAN = 'version: 1\nprofiles:\n  default:\n    - python: ["3.10"]\n      torch: ["2.10", "2.5.1"]\n'


@pytest.fixture
def ids(tmp_path):
    def read(content, profile="default"):
        (tmp_path / "matrix.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        matrix = read_matrix(tmp_path / "matrix.yaml")
        return [cell.id for cell in cells_of(matrix, profile, lambda _, name: list(map(Version, RELEASES[name])))]

    return read


def block(text, rest=""):
    return f"profiles:\n  default:\n    - {{python: 3.10, {text}}}\n{rest}"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace('"', ""),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("torch", "Torch").replace("python", "Python"),
        CLEAN.replace("2.5.1", "v2.5.1"),
        CLEAN.replace("2.5.1", "==2.5.1").replace("2.10", "2.10.*"),
        "profiles: {default: {torch: [2.10, 2.5.1, 2.5.1], python: 3.10}}",
    ],
)
def test_files_as_people_type_them_give_the_same_cells(ids, content):
    assert ids(content) == ["py3.10-torch2.10", "py3.10-torch2.5.1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('torch: ">=2.0"', ["torch2.0", "torch2.1", "torch2.10"]),
        ('torch: ">=2.0,<2.1.2"', ["torch2.0", "torch2.1.0"]),
        ('xformers: ">=0.0.26"', ["xformers0.0.26", "xformers0.0.26.post1", "xformers0.0.27"]),
        ("triton: none, torch: latest, xformers: auto", ["torch-latest-xformers-auto-triton-none"]),
        ("torch: 2.0.1, force: true, from_source: torch, as_of: 2023-01-02", ["torch2.0.1-forced-source-asof20230102"]),
        ("Flash_Attn: 2.5, torchvision: auto, name: cpu", ["flash-attn2.5-torchvision-auto-cpu"]),
    ],
)
def test_values_become_cells(ids, text, expected):
    assert ids(block(text)) == [f"py3.10-{each}" for each in expected]


def test_python_takes_ranges(ids):
    assert ids('profiles: {default: [{python: ">3.12"}, {python: latest}]}') == ["py3.13", "py3.14"]


def test_exclude_drops_cells_that_match_every_key(ids):
    rules = 'exclude:\n  - {torch: "2.0", xformers: none}\n  - {torch: ">=2.1"}\n'
    found = ids(block("torch: [2.0.1, 2.1.2, latest], xformers: [auto, none]", rules))
    assert found == [
        f"py3.10-torch{each}" for each in ("2.0.1-xformers-auto", "-latest-xformers-auto", "-latest-xformers-none")
    ]


def test_blocks_that_differ_only_in_their_settings_get_their_own_ids(ids):
    found = ids("profiles: {default: [{python: 3.10}, {python: 3.10, env: {A: b}}, {python: 3.10}]}")
    assert len(set(found)) == len(found) == 2


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("profile: {}", ["matrix.yaml:1", "Did you mean 'profiles'?"]),
        (block("troch: 2.5"), ["matrix.yaml:3", "profiles.default[0].troch", "Did you mean 'torch'?"]),
        (block("python-version: 3.11"), ["Did you mean 'python'?"]),
        (block("pytorch_version: 2.5"), ["Did you mean 'torch'?"]),
        (block("packages: [--group test]"), ["no pyproject.toml with [dependency-groups]"]),
        (block("forced: true"), ["Did you mean 'force'?"]),
        (block("from_sorce: [a]"), ["Did you mean 'from_source'?"]),
        (block("torch: 2.5, torch: 2.6"), ["matrix.yaml:3", "duplicate key 'torch'"]),
        (block("torch: 2.5, Torch: 2.6"), ["duplicate key"]),
        (block("torch: [2.5"), ["broken YAML"]),
        (block("torch:\u00a02.5"), ["matrix.yaml:3", "no-break space"]),
        ("profiles:\n\u00a0 default: [{python: 3.10}]", ["matrix.yaml:2", "no-break space"]),
        (f"```yaml\n{block('torch: 2.5')}```", ["matrix.yaml:1", "Markdown fence"]),
        (block("torch: banana"), ["'banana' is not a version"]),
        (block("torch: []"), ["has no value"]),
        (block("torch: {a: b}"), ["expected one value"]),
        (block('torch: ">=9"'), ["no release of torch in the range >=9"]),
        (block("as_of: yesterday"), ["2022-08-06"]),
        (block("force: maybe"), ["force"]),
        (block("from_source: true"), ["list the packages"]),
        (block('packages: ["numpy\\n--index-url x"]'), ["one line"]),
        (block('packages: ["--pre"]'), ["is not a requirement"]),
        (block("packages: [./nowhere]"), ["has no pyproject.toml"]),
        (block("env: {A B: c}"), ["NAME: text"]),
        (block("torch: 2.5", "exclude: [{troch: 2.5}]"), ["Did you mean 'torch'?"]),
        (block("torch: 2.5", "exclude: [{torch: 2.5}]"), ["drops every cell"]),
        (block("torch: 2.5", "suites: [nowhere]"), ["there is no nowhere"]),
        (block("torch: 2.5", "version: 2"), ["upgrade torchfarm"]),
        ("profiles: {default: [{python: 3.1}]}", ["Did you mean 3.10?"]),
        ("profiles: {defualt: [{python: 3.10}]}", ["no profile 'default'", "defualt"]),
        (block(", ".join(f"p{axis}x: {list(range(1, 11))}" for axis in range(30))), ["10,000 cells"]),
        (BOMB, ["limit"]),
        ("", ["expected `key: value`"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_input_names_the_place_and_the_cure(ids, content, words):
    with pytest.raises(BadInput) as raised:
        ids(content)
    assert all(word in str(raised.value) for word in ["matrix.yaml", *words]), raised.value


def test_a_selection_that_matches_nothing_offers_one_that_does():
    with pytest.raises(BadInput, match=r"Did you mean '\*torch2.5\*'"):
        select(["py3.10-torch2.5"], ["torch2.5"], "--cell")


@pytest.mark.parametrize("seed", range(50))
def test_a_range_stands_for_the_newest_release_of_each_series_in_it(seed):
    generator = random.Random(seed)
    every = [Version(".".join(map(str, parts))) for parts in itertools.product((1, 2), (0, 1, 9, 10), (0, 1, 2))]
    releases = generator.sample(every, 12)
    low, high = sorted(generator.sample(every, 2))
    text = f">={low},<{high},!={generator.choice(every)}"
    newest = {release.release[:2]: release for release in sorted(SpecifierSet(text).filter(releases))}
    values = expand_range(parse_value(text), releases)
    assert [max(value.specifier.filter(releases)) for value in values] == list(newest.values())


def test_the_built_in_smoke_profile_is_one_cell():
    assert len(cells_of(read_matrix(bundled.MATRIX), "smoke", None)) == 1
