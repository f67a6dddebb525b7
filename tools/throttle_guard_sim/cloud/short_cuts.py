"""Spares a simulated client the work that botocore would repeat for every call, which is most of a simulation's time.

The clients are real ones: they fire botocore's events, page, and raise its errors.
"""

from inspect import unwrap
from typing import Any

from botocore.client import BaseClient
from botocore.handlers import add_recursion_detection_header
from botocore.session import Session
from botocore.validate import ParamValidator, ValidationErrors

from throttle_guard_sim.cloud.account import Json

LONGEST_MINIMUM = 40  # no string or list in these services' models has to be longer than this
SERIES = ("Timestamps", "Values")  # the points of a series are all made alike, so the first stands for all

_valid_requests: set[object] = set()
_valid_replies: set[object] = set()


def outline(value: Any) -> object:
    """All that botocore's validation looks at: the members, their types, and whether they reach a minimum."""
    kind = type(value)
    if kind is str:
        return len(value) if len(value) < LONGEST_MINIMUM else LONGEST_MINIMUM
    if kind is dict:
        return (*value, *[outline(each[:1] if name in SERIES else each) for name, each in value.items()])
    if kind is list or kind is tuple:
        return kind, min(len(value), LONGEST_MINIMUM), frozenset(map(outline, value))
    if kind is int:
        return kind, value
    if kind is float:
        return kind, value > 0, value < 0
    return kind


def take_short_cuts(session: Session) -> None:
    session.register("creating-client-class", _add_base_class)  # type: ignore[arg-type]
    session.unregister("before-call", add_recursion_detection_header)  # type: ignore[arg-type]


def _add_base_class(base_classes: list[type], **_: Any) -> None:
    base_classes.insert(0, _ShortCuts)


class _ShortCuts:
    """A base class for clients, which comes ahead of botocore's own."""

    # Its decorator only gathers words for the User-Agent header.
    _make_api_call = unwrap(BaseClient._make_api_call)  # type: ignore[attr-defined]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._paginators: dict[str, Any] = {}

    def get_paginator(self, operation_name: str) -> Any:
        if operation_name not in self._paginators:
            self._paginators[operation_name] = super().get_paginator(operation_name)  # type: ignore[misc]
        return self._paginators[operation_name]

    def _resolve_endpoint_ruleset(self, *_: Any, **__: Any) -> tuple[str, Json, Json]:
        return "https://simulated.invalid", {}, {}

    def _convert_to_request_dict(self, api_params: Json, operation_model: Any, **others: Any) -> Json:
        """Nothing reads the serialized request, so botocore validates and serializes only the first of each outline."""
        key = operation_model.service_model.service_name, operation_model.name, outline(api_params)
        if key not in _valid_requests:
            super()._convert_to_request_dict(api_params, operation_model, **others)  # type: ignore[misc]
            _valid_requests.add(key)
        return {"headers": {}, "body": b"", "context": others["context"]}


def check_reply(model: Any, reply: Json) -> None:
    """Validates the first reply of each outline against the operation's model."""
    key = model.service_model.service_name, model.name, outline(reply)
    if key not in _valid_replies:
        if (report := _ReplyValidator().validate(reply, model.output_shape)).has_errors():
            raise AssertionError(f"The simulated {model.name} is malformed: {report.generate_report()}")
        _valid_replies.add(key)


class _ReplyValidator(ParamValidator):
    def _validate_list(self, param: Any, shape: Any, errors: ValidationErrors, name: str) -> None:
        super()._validate_list(param[:1] if name.endswith(SERIES) else param, shape, errors, name)  # type: ignore[misc]

    def _validate_integer(self, param: Any, shape: Any, errors: ValidationErrors, name: str) -> None:
        if not name.endswith("NumberOfDecreasesToday"):  # DynamoDB itself answers 0, below its model's minimum
            super()._validate_integer(param, shape, errors, name)  # type: ignore[misc]

    _validate_long = _validate_integer
