import pytest
from support.labelled_blobs import command, write_dataset  # noqa: F401


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Twelve frames of eighteen people, of whom the blob bundle misses the six high, cold ones."""
    return write_dataset(tmp_path_factory.mktemp("evaluation") / "blobs")
