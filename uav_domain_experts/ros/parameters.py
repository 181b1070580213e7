"""ROS parameters from a flat pydantic model, which holds their defaults, meaning and ranges."""

import difflib
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node
from rclpy.parameter import Parameter

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.validation import describe

Settings = TypeVar("Settings", bound=BaseModel)


def declare(node: Node, model: type[Settings], changeable: Collection[str] = ()) -> Settings:
    """Declare a parameter for each field, and return their values. Raises `SettingError`.

    Only the fields named in `changeable` can be set after the start. A default of `None` is a
    parameter that is not set.
    """
    schemas = model.model_json_schema()["properties"]
    values = {}
    for name, field in model.model_fields.items():
        schema = schemas[name].get("anyOf", [schemas[name]])[0]
        descriptor = ParameterDescriptor(
            description=field.description or "",
            read_only=name not in changeable,
            dynamic_typing=True,  # So that `delay: 0` is as good as `delay: 0.0`.
        )
        _constrain(descriptor, schema)
        try:
            values[name] = node.declare_parameter(name, field.default, descriptor).value
        except InvalidParameterValueException as error:
            raise SettingError(str(error)) from None
    _warn_of_misspellings(node, values)
    return _validated(model, values)


def updated(settings: Settings, parameters: Iterable[Parameter]) -> Settings:
    """A checked copy of `settings` with those of `parameters` that belong to it."""
    model = type(settings)
    changes = {each.name: each.value for each in parameters if each.name in model.model_fields}
    return _validated(model, settings.model_dump() | changes)


def _warn_of_misspellings(node: Node, known: Collection[str]) -> None:
    """ROS ignores unknown names. One that is nothing like ours may be for another node."""
    for name in node._parameter_overrides:  # rclpy has no public way to list them.
        meant = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        if meant and not node.has_parameter(name):
            node.get_logger().warning(f"There is no parameter {name}. Did you mean {meant[0]}?")


def _validated(model: type[Settings], values: Mapping[str, object]) -> Settings:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise SettingError(f"bad parameter: {describe(error)}") from None


def _constrain(descriptor: ParameterDescriptor, schema: Mapping[str, Any]) -> None:
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    if "enum" in schema:
        descriptor.additional_constraints = f"One of: {', '.join(map(str, schema['enum']))}"
    elif low is not None and schema["type"] == "integer":
        high = sys.maxsize if high is None else high
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    elif low is not None:
        high = sys.float_info.max if high is None else high
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=float(low), to_value=float(high))
        ]
