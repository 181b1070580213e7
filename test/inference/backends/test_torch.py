import pytest
from support.families import MODELS, exported
from support.small_bundles import warm_things

from uav_domain_experts import Detector


@pytest.mark.parametrize("model", MODELS)
def test_every_family_is_captured_if_it_can_be_and_passes_its_check(model, trt, caplog):
    bundle = exported(model)[2]
    detector = Detector(bundle, backend="torch", precision="float32", threshold=0)
    assert "without CUDA graphs" not in caplog.text
    cpu = Detector(bundle, backend="onnxruntime", threshold=0)
    image = warm_things(bundle.manifest.image)[0]
    for head in bundle.manifest.heads:
        found, wanted = (each.detect(image, expert=head) for each in (detector, cpu))
        assert found.scores[0] == pytest.approx(wanted.scores[0], rel=1e-3)
