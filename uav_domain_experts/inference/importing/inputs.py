"""Making a graph take one float32 image, and nothing else."""

from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.importing import graphs

_MASK = "pixel_mask"
_SIZES = "orig_target_sizes"


def image_input(graph: GraphProto) -> ValueInfoProto:
    inputs = graphs.free_inputs(graph)
    found = graphs.shapes_text({value.name: graphs.declared_shape(value) for value in inputs})
    images = [value for value in inputs if value.name not in (_MASK, _SIZES)]
    shape = graphs.declared_shape(images[0]) if len(images) == 1 else ()
    if len(shape) != 4 or shape[1] not in (None, 1, 3):
        raise ModelError(f"expected one input (batch, 1 or 3, height, width), and found {found}")
    if shape[0] not in (None, 1):
        raise ModelError(f"it takes {shape[0]} images at once: export it with a batch size of 1")
    element = images[0].type.tensor_type.elem_type
    if element not in (TensorProto.FLOAT, TensorProto.FLOAT16):
        raise ModelError(
            f"its input is {TensorProto.DataType.Name(element)}, and must be FLOAT or FLOAT16"
        )
    return images[0]


def take_only_image(graph: GraphProto, shape: tuple[int | None, ...]) -> None:
    """Give the image this shape, and have the graph work out its other inputs."""
    image = image_input(graph)
    for side, length in zip(image.type.tensor_type.shape.dim, shape, strict=True):
        if length:
            side.dim_value = length
    for value in graphs.free_inputs(graph):
        if value.name in (_MASK, _SIZES):
            _supply(graph, value, image.name)
            graph.input.remove(value)
    if image.type.tensor_type.elem_type == TensorProto.FLOAT16:
        name, half = image.name, f"{image.name}/float16"
        graphs.rename(graph, {name: half})
        image.name, image.type.tensor_type.elem_type = name, TensorProto.FLOAT
        graph.node.insert(0, helper.make_node("Cast", [name], [half], to=TensorProto.FLOAT16))


def _supply(graph: GraphProto, value: ValueInfoProto, image: str) -> None:
    """A mask that hides nothing, or the input's own width and height as the size to scale to."""
    add = graphs.Appender(graph, value.name)
    shape, own_size = add.step("Shape", image), graphs.declared_shape(value)[1:]
    if value.name == _SIZES:
        made = add.step("Gather", shape, add.constant([[3, 2]]))
    elif own_size and all(own_size):
        made = add.step("Expand", add.constant(1), add.constant([1, *filter(None, own_size)]))
    else:
        made = add.step(
            "Expand", add.constant(1), add.step("Gather", shape, add.constant([0, 2, 3]))
        )
    element = value.type.tensor_type.elem_type
    graph.node.append(helper.make_node("Cast", [made], [value.name], to=element))
