import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

NOT_ON_A_DRONE = re.compile(
    "No module named '(torch|torchvision|timm|effdet|transformers|huggingface_hub|safetensors"
    "|onnxscript|tensorboard|scipy|pycocotools|imagehash|pymap3d)'"
)


def skipped_if_it_needs_more(report, path):
    """So that `colcon test` passes on a drone. Where torch is installed, all the rest must be."""
    missing = report.failed and NOT_ON_A_DRONE.search(str(report.longrepr))
    if missing and find_spec("torch") is None:
        report.outcome = "skipped"
        report.longrepr = str(path), 0, f"needs {missing[1]}: run `make test`"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skipped_if_it_needs_more((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skipped_if_it_needs_more((yield), item.path)


@pytest.fixture(scope="session")
def shared_data():
    """Public datasets, which are not ours to ship, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public sample data is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def blob_bundle(tmp_path_factory):
    """The folder of a tiny thermal bundle, of classes person and car, that finds bright squares.

    It reports a 16-pixel person wherever a 16-pixel cell of its 640x512 input is nearly white.
    The score tells the heads apart: see `support.blob_model.SCORES`.
    """
    from support.blob_model import write_blob_bundle

    return write_blob_bundle(tmp_path_factory.mktemp("models") / "blob")
