import signal

import pytest

pytest.register_assert_rewrite("kit")

from kit.index import Index  # noqa: E402
from kit.project import Project  # noqa: E402


def pytest_configure():
    # A background job ignores Ctrl-C, and would hand that down to the runs that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def index():
    index = Index()
    yield index
    index.close()


@pytest.fixture
def project(tmp_path, index):
    return Project(tmp_path, index)
