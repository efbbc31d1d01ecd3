"""Objects that are configured by typed keyword arguments."""

import dataclasses
import functools
import math
import numbers
import types
from typing import Any, Literal, Union, dataclass_transform, get_args, get_origin, get_type_hints

from recproof.errors import InputError

RUN_FIELDS = ("seed", "device")  # A run chooses these, so they are no part of what a method is.
_type_hints = functools.cache(get_type_hints)


def _convert(value: Any, hint: Any) -> Any:
    """`value` in the plain form of the annotation `hint`, so that equal settings print and hash alike."""
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        for option in args:
            try:
                return _convert(value, option)
            except TypeError:
                continue
    elif origin is Literal:
        if value in args:
            return value
    elif origin is tuple:
        if isinstance(value, tuple | list):
            hints = args[:1] * len(value) if args[-1] is ... else args
            if len(hints) == len(value):
                return tuple(map(_convert, value, hints))
    elif hint in (int, float):
        number = numbers.Integral if hint is int else numbers.Real
        if isinstance(value, number) and not isinstance(value, bool) and not math.isnan(value):
            return hint(value)
    elif not isinstance(origin or hint, type) or hint is Any or isinstance(value, origin or hint):
        return value
    raise TypeError


def _field_types(kind: type) -> dict[str, Any]:
    hints = _type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


@dataclass_transform(kw_only_default=True, eq_default=False)
class Settings:
    """A subclass's annotated attributes are its keyword arguments, and their names and types are checked.

    Check their ranges in `__post_init__`, with `require`.
    """

    def __init_subclass__(cls) -> None:
        own_init = cls.__dict__.get("__init__")
        dataclasses.dataclass(cls, kw_only=True, repr=False, eq=False)
        assign = cls.__init__

        @functools.wraps(assign)
        def checked(self: "Settings", /, **settings: Any) -> None:
            assign(self, **self._checked(settings))

        cls.__init__ = own_init or checked  # type: ignore[method-assign, assignment]

    @classmethod
    def _checked(cls, settings: dict[str, Any]) -> dict[str, Any]:
        hints = _field_types(cls)
        for name, value in settings.items():
            if name not in hints:
                known = ", ".join(name for name in hints if name not in RUN_FIELDS)
                raise InputError(f"{cls.__name__} has no setting {name!r}; it has {known or 'none'}")
            try:
                settings[name] = _convert(value, hints[name])
            except TypeError:
                wanted = str(hints[name].__name__ if isinstance(hints[name], type) else hints[name])
                wanted = wanted.replace("typing.Literal", "one of ")
                raise InputError(f"{cls.__name__}: {name} must be {wanted}, not {value!r}") from None
        return settings

    def __post_init__(self) -> None:
        """Check the ranges of the settings."""

    def require(self, condition: bool, message: str) -> None:
        """Refuse a setting or an input, in this class's name, unless `condition` holds."""
        if not condition:
            raise InputError(f"{type(self).__name__}: {message}")

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _field_types(type(self)) if name not in RUN_FIELDS}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.settings().items())})"
