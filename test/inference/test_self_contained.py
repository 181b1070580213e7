import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from support.exports import saved, square_finder

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.importing.assemble import import_models
from uav_domain_experts.inference.self_contained import is_self_contained


def ways_to_a_tensor(descriptor, seen=()):
    """Every chain of fields by which onnx.proto lets this message hold a tensor."""
    if descriptor is TensorProto.DESCRIPTOR:
        yield ()
    elif seen.count(descriptor) < 2:
        for field in descriptor.fields:
            if field.message_type:
                for rest in ways_to_a_tensor(field.message_type, (*seen, descriptor)):
                    yield (field.name, *rest)


def test_a_tensor_in_another_file_is_found_wherever_it_is_held():
    ways = list(ways_to_a_tensor(onnx.ModelProto.DESCRIPTOR))
    assert len(ways) > 50
    for way in ways:
        model = part = onnx.ModelProto(doc_string="location")
        for name in way:
            part = getattr(part, name)
            part = part.add() if hasattr(part, "add") else part
        part.name = "weights"
        assert is_self_contained(model.SerializeToString()), way
        part.external_data.add(key="location", value="weights.bin")
        assert not is_self_contained(model.SerializeToString()), way


def test_the_word_alone_is_no_reason_to_refuse():
    model = square_finder()
    model.graph.initializer.append(numpy_helper.from_array(np.ones(2), "location"))
    model.graph.node.append(helper.make_node("LeakyRelu", ["location"], ["moved"], alpha=0.1))
    assert is_self_contained(model.SerializeToString())
    assert not is_self_contained(model.SerializeToString()[:-3])


def test_a_compiled_engine_is_neither_imported_nor_flown(tmp_path):
    model = square_finder()
    model.graph.node.append(helper.make_node("EPContext", [], ["x"], ep_cache_context="a.engine"))
    assert not is_self_contained(model.SerializeToString())
    with pytest.raises(ModelError, match="compiled engine"):
        import_models([saved(model, tmp_path / "a.onnx")], tmp_path / "out")


@given(st.binary(max_size=40), st.binary(max_size=40))
def test_damaged_bytes_get_an_answer(before, after):
    assert is_self_contained(before + b"location" + after) in (False, True)


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_a_bundle_does_not_read_from_the_working_folder(tmp_path, monkeypatch, backend):
    good = import_models([saved(square_finder(), tmp_path / "a.onnx")], tmp_path / "good").bundle
    split = saved(square_finder(), tmp_path / "b.onnx", save_as_external_data=True, location="w")
    files = {name: good.read(name) for name in good.manifest.files}
    files[good.manifest.generalist] = split.read_bytes()
    Bundle.write(tmp_path / "bad", good.manifest, files)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="keeps tensors in other files"):
        Detector.load("bad", backend=backend)
