import pytest

pytest.register_assert_rewrite("kit")

from kit.index import Index  # noqa: E402
from kit.project import Project  # noqa: E402


@pytest.fixture
def index():
    index = Index()
    yield index
    index.close()


@pytest.fixture
def project(tmp_path, index):
    return Project(tmp_path, index)
