import re

import pytest

from torchfarm.facts.results.storage import read_results
from torchfarm.support import bundled
from torchfarm.support.secrets.scrub import Scrubber

# Suites' sources, and the manuals that libraries' errors link to. Any other host may be a private index.
ALLOWED_HOSTS = {
    "github.com",
    "docs.nvidia.com",
    "pytorch.org",
    "huggingface.co",
    "nvd.nist.gov",
    "arxiv.org",
    "fburl.com",
}


@pytest.mark.parametrize(
    "option", ["--index-url ", "--extra-index-url=", "--index ", "--default-index ", "--find-links ", "-i ", "-f '"]
)
def test_an_index_quoted_in_an_error_is_hidden_and_other_links_stay(option):
    said = "pip install tiny {}{}\nSee https://docs.example/tiny"
    scrubbed = Scrubber({}).text(said.format(option, "https://me:word@wheels.example/whl/cu130"))
    assert scrubbed == said.format(option, "<index>/cu130")


@pytest.mark.parametrize("folder", ["pytest-of-", "torchinductor_"])
def test_a_temporary_folder_loses_the_name_of_its_user(folder):
    said = "cannot open /tmp/{}/pytest-0/a.wav, see tests/torchinductor_test.py"
    assert Scrubber({}).text(said.format(folder + "jo.doe-2")) == said.format(folder + "<user>")


def test_the_published_results_hold_no_index_login_or_home():
    text = read_results(bundled.PUBLISHED_RESULTS).model_dump_json()
    assert set(re.findall(r"https?://([\w.-]+)", text)) <= ALLOWED_HOSTS
    links = set(re.findall(r"https?://[^\s\"\\]+", text))
    assert links
    of_an_index = re.compile(r"//[^/]*(@|:\d|pypi|pythonhosted|conda)|/simple\b|/whl\b|\.(whl|conda|tar\.\w+)\b")
    assert [link for link in links if of_an_index.search(link)] == []
    assert re.findall(r"(?<![\w>])/(?:root|home|Users)/\S*", text) == []
