"""`python -m torchfarm.report.readme`, in the repository's root: takes the README's picture of the site."""

import shutil
import tempfile
from pathlib import Path

from torchfarm.facts.contents.zip_file import FILE_NAME
from torchfarm.facts.results.storage import read_results
from torchfarm.site.site import write_report
from torchfarm.support.exit_codes import exit_on_error

_WIDTH = 1280
_MOST_HEIGHT = 1400
# The page opens on torch × GPU. The picture ends under the last line of it that fits whole.
_PICTURE_HEIGHT = """most => Math.max(400, ...[...document.querySelectorAll(".grid tr")]
    .map(line => Math.floor(line.getBoundingClientRect().bottom)).filter(bottom => bottom <= most))"""


def take_picture(archive: Path, path: Path) -> None:
    from playwright.sync_api import sync_playwright  # a development dependency

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": _WIDTH, "height": _MOST_HEIGHT}, device_scale_factor=1.5)
        shutil.copy(archive / FILE_NAME, folder)
        page.goto(write_report(read_results(archive), Path(folder)).as_uri())
        height = page.evaluate(_PICTURE_HEIGHT, _MOST_HEIGHT)
        page.screenshot(path=path, clip={"x": 0, "y": 0, "width": _WIDTH, "height": height})


if __name__ == "__main__":
    with exit_on_error():
        take_picture(Path("reports/published"), Path("docs/report.png"))
