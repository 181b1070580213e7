import json

import pytest
from typer.testing import CliRunner

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.errors import ImageError, SettingError
from uav_domain_experts.pipeline.benchmark import STAGES


def run(bundle, *arguments):
    words = ["benchmark", "--model", str(bundle), "--threads", "1", "--frames", "1", *arguments]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_the_stages_add_up_to_the_latency_at_each_size(blob_bundle):
    sizes = ("--size", "320x240", "--size", "1280x1024")
    result = run(blob_bundle, *sizes, "--encoding", "jpeg", "--scaling", "tiles", "--json")
    report = json.loads(result.stdout)
    assert (report["model"], report["precision"]) == ("blob", "float32")
    assert [(each["width"], each["tiles"] > 0) for each in report["runs"]] == [
        (320, False),
        (1280, True),
    ]
    for each in report["runs"]:
        assert tuple(each["stages"]) == STAGES
        spent_ms = [stage["p50_ms"] for stage in each["stages"].values()]
        assert min(spent_ms) > 0
        assert sum(spent_ms[:-1]) == pytest.approx(each["latency"]["p50_ms"], abs=0.01)


def test_the_table_is_for_the_models_own_input_by_default(blob_bundle):
    text = run(blob_bundle, "--encoding", "mono16").stdout
    assert "640x512 mono16" in text
    assert all(stage in text for stage in STAGES)


def test_a_bad_size_or_precision_is_refused(blob_bundle):
    assert "is not a size" in run(blob_bundle, "--size", "large").stderr
    with pytest.raises(SettingError, match="1x1 is too small"):
        run(blob_bundle, "--size", "1x1")
    with pytest.raises(ImageError, match="past the limit"):
        run(blob_bundle, "--size", "90000x90000")
    with pytest.raises(SettingError, match="unknown precision"):
        run(blob_bundle, "--precision", "int4")
