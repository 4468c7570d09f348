"""Lets plain `pytest suites` run from a checkout on any host that has torch and pytest."""

import importlib.util
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

for package, folder in (("torchfarm_cell", "src"), ("anyattn", "packages/anyattn/src")):
    if importlib.util.find_spec(package) is None:
        sys.path.append(str(CHECKOUT / folder))


def pytest_configure(config):
    if not config.getoption("torchfarm_instructions", None):  # under torchfarm, its runner does all this
        from torchfarm_cell.runner import plain_plugin

        config.pluginmanager.import_plugin(plain_plugin.__name__)
        config.pluginmanager.register(plain_plugin.KnownFailures())
