"""Checks what people write in TOML files, and says exactly what is wrong with it."""

import difflib
from collections.abc import Iterable
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator

IGNORE_UNKNOWN_KEYS = object()  # as the context of a validation
_IN_TOML_TERMS = {
    "missing": "this key is missing",
    "tuple_type": "give a list, as [1, 2] or under [[double brackets]]",
    "dict_type": "give keys and values, as { key = 1 } or under [brackets]",
    "model_type": "give keys and values, as { key = 1 } or under [brackets]",
    "string_type": "give text in quotes",
    "float_type": "give a number without quotes",
    "int_type": "give a whole number without quotes",
}


class InputError(Exception):
    """A file cannot be used. The message names the file, the key and the fix."""


def fold_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


ANY_CASE = BeforeValidator(fold_case)
Word = Annotated[str, ANY_CASE]


def suggest(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    nearest = difflib.get_close_matches(word, known, n=1)
    return f'did you mean "{nearest[0]}"?' if nearest else f"use one of {', '.join(known)}"


def fold_keys(data: object) -> object:
    if not isinstance(data, dict):
        return data
    folded: dict[object, object] = {}
    for key, value in data.items():
        if fold_case(key) in folded:
            raise ValueError(f'"{key}" is given twice, in different letter case; keep one')
        folded[fold_case(key)] = value
    return folded


ANY_CASE_KEYS = BeforeValidator(fold_keys)


class Section(BaseModel):
    """A TOML table whose keys may be in any letter case, and must all be known."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: object, info: ValidationInfo) -> object:
        data = fold_keys(data)
        if info.context is IGNORE_UNKNOWN_KEYS:
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ValueError(f'unknown key "{key}"; {suggest(key, known)}')
        return data


SectionT = TypeVar("SectionT", bound=Section)


def validate(model: type[SectionT], data: object, source: object, context: object = None) -> SectionT:
    """Build `model` from `data`, or raise an InputError with a line for each fault."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
            problem = _IN_TOML_TERMS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            if fault["type"] not in ("value_error", "missing"):
                problem += f", not {repr(fault['input'])[:60]}"
            lines.append(": ".join(filter(None, (str(source), key, problem))))
        raise InputError("\n".join(lines)) from error
