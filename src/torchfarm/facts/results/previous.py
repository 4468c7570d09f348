"""The results that a run is compared with."""

from pathlib import Path

import requests

from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import parse_results, read_results
from torchfarm.support.errors import FarmError


def read_previous(place: str) -> Results:
    """Reads results from a file, a folder or the address of a results.json.

    A 404 means that this is the first night.
    """
    if not place.startswith(("http://", "https://")):
        return read_results(Path(place))
    try:
        response = requests.get(place, timeout=60)
        if response.status_code == 404:
            return Results()
        response.raise_for_status()
    except requests.RequestException as error:
        raise FarmError(f"--previous cannot be fetched ({type(error).__name__}). Check the address.") from None
    return parse_results(response.content, Path("--previous"))
