"""A Settings class as declared, described and validated ROS parameters."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from focusgs_core.errors import InputError
from focusgs_core.ingest.settings import EMPTY_ROS_LIST, nested, resembles
from focusgs_core.settings import parse_settings

S = TypeVar("S", bound=BaseModel)


def flatten(settings: BaseModel, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each setting's dotted name, value and description."""
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, BaseModel):
            yield from flatten(value, f"{prefix}{name}.")
        elif isinstance(value, Mapping):
            for key, section in value.items():
                yield from flatten(section, f"{prefix}{name}.{key}.")
        else:
            plain = (list(value) or EMPTY_ROS_LIST) if isinstance(value, tuple) else value
            yield prefix + name, plain, field.description or ""


class Parameters(Generic[S]):
    """`settings` is always valid. While `frozen`, only the settings named in `live` can change."""

    def __init__(
        self, node: Node, kind: type[S], live: Collection[str] = (), on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._node, self._kind, self._live, self._on_change = node, kind, live, on_change
        self.frozen = False
        self._showing = False
        self._defaults: dict[str, Any] = {}
        self._given = {name: given.value for name, given in node._parameter_overrides.items() if self._is_ours(name)}
        self.settings = self._parse(self._given)
        self._show()
        # Humble has no callback for after a change, and nothing can be declared during one.
        self._changed = node.create_guard_condition(self._after_change)
        node.add_on_set_parameters_callback(self._validate)

    def use_defaults(self, defaults: Mapping[str, Any]) -> None:
        """Values, by dotted name, that count where the user gave none."""
        self._defaults = dict(defaults)
        self.settings = self._parse(self._given)
        self._show()

    def _is_ours(self, name: str) -> bool:
        if resembles(_section(name), self._kind.model_fields):
            return True
        if not self._node.has_parameter(name):
            self._node.get_logger().warning(f"ignoring the unknown parameter {name}")
        return False

    def _parse(self, given: Mapping[str, Any]) -> S:
        values: dict[str, Any] = {
            name: [] if value in (None, EMPTY_ROS_LIST) else value
            for name, value in {**self._defaults, **given}.items()
        }
        return parse_settings(self._kind, nested(values), "parameters")

    def _show(self) -> None:
        self._showing = True
        for name, value, description in flatten(self.settings):
            if not self._node.has_parameter(name):
                # Typed by the Settings class, not by ROS, which would refuse 1 where it expects 1.0.
                descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
                self._node.declare_parameter(name, value, descriptor, ignore_override=True)
            elif self._node.get_parameter(name).value != value:
                self._node.set_parameters([Parameter(name, value=value)])
        self._showing = False

    def _validate(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        changes = {p.name: _plain(p) for p in parameters if _section(p.name) in self._kind.model_fields}
        if self._showing or not changes:
            return SetParametersResult(successful=True)
        try:
            settings = self._parse(self._given | changes)
            for name in map(_section, changes):
                if self.frozen and name not in self._live and getattr(settings, name) != getattr(self.settings, name):
                    raise InputError(f"{name} can change only while the node is unconfigured")
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._given |= changes
        self.settings = settings
        self._changed.trigger()
        return SetParametersResult(successful=True)

    def _after_change(self) -> None:
        self._show()
        self._on_change()


def _section(name: str) -> str:
    return name.partition(".")[0]


def _plain(parameter: Parameter) -> Any:
    """Arrays arrive from the parameter service as array.array."""
    return list(parameter.value) if parameter.type_.name.endswith("_ARRAY") else parameter.value
