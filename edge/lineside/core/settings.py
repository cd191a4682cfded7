"""The base of every table in the configuration, and the messages for a table that is wrong."""

import difflib
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from lineside.core.errors import UserError

TcpPort = Annotated[int, Meta(ge=1, le=65535)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Title = Annotated[str, Meta(max_length=80)]  # what people call a device, a check or a station
Budget = Annotated[float, Meta(ge=2, le=10_000_000)]  # records to one false alarm

T = TypeVar("T")

_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text in quotes",
    "bool": "true or false",
    "object": "a table",
    "array": "a list",
}
_BOUND_WORDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base class of a table in the configuration.

    Declare bounds with `Annotated` and `Literal`, and raise ValueError from `__post_init__` for the rest. The loader
    adds the file and the key to the message. A field of type `Path` starts at the configuration file.
    """


def convert(value: object, shape: type[T], key: str, folder: Path) -> T:
    """Check a value from the configuration against `shape`, and return it as one. Paths start at `folder`.

    Raises UserError with the innermost key that is wrong, and what that key allows.
    """

    def path(_: type, text: object) -> Path:
        if not isinstance(text, str) or not text or "\0" in text:
            raise ValueError(f"must be a path in quotes, not {text!r}")
        return folder / text

    try:
        return msgspec.convert(value, shape, dec_hook=path)
    except msgspec.ValidationError as error:
        bare, bounds = _unwrap(shape, value)
        # If a member is what is wrong, converting it alone raises the error with that member's key.
        for inner_key, inner, inner_shape in _members(value, bare, key):
            convert(inner, inner_shape, inner_key, folder)
        message = str(error).partition(" - at `$")[0]
        if get_origin(bare) is Literal:
            message = f"{value!r} is not allowed; use one of {', '.join(map(repr, get_args(bare)))}"
        elif missing := re.fullmatch(r"Object missing required field (`.*`)", message):
            message = f"{missing[1]} is missing"
        elif longest := re.fullmatch(r"Expected `str` of length <= (\d+)", message):
            message = f"may have at most {longest[1]} characters"
        elif expected := re.match(r"Expected `([^`]*)`(, got| [<>])", message):
            kinds = " or ".join(_TYPE_WORDS.get(kind, kind) for kind in expected[1].split(" | ") if kind != "null")
            message = f"must be {', '.join([kinds, *bounds])}, not {value!r}"
        raise UserError(f"{key}: {message}" if key else message) from error


def unknown(key: str, name: str, allowed: Iterable[str], what: str = "key") -> UserError:
    """Return the error for a name that is not among those allowed, with a guess at what was meant."""
    allowed = list(allowed)
    guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name.lower(), allowed, 1))
    return UserError(f"{key}: unknown {what} {name!r}.{guess} Allowed: {', '.join(allowed) or 'none'}")


def refuse_unknown(key: str, names: Iterable[str], allowed: Collection[str], what: str) -> None:
    """Raise `unknown` for the first of the names that is not among those allowed."""
    for name in names:
        if name not in allowed:
            raise unknown(key, name, allowed, what)


def _unwrap(shape: Any, value: object = None) -> tuple[Any, list[str]]:
    """Return a type without its `| None` and its bounds, and those bounds in words."""
    options = [option for option in get_args(shape) if option is not NoneType]
    if get_origin(shape) in (Union, UnionType) and len(options) == 1:
        return _unwrap(options[0])
    if get_origin(shape) in (Union, UnionType) and [get_origin(option) for option in options[1:]] == [dict]:
        return _unwrap(options[1] if isinstance(value, dict) else options[0])  # one value, or a table of them
    if get_origin(shape) is Annotated:
        bounds = [(words, getattr(options[1], sign)) for sign, words in _BOUND_WORDS.items()]
        return options[0], [f"{words} {bound}" for words, bound in bounds if bound is not None]
    return shape, []


def _members(value: object, shape: Any, key: str) -> Iterable[tuple[str, object, Any]]:
    """Return the key, value and type of each member of a table or list. Raises UserError for an unknown key."""
    prefix = f"{key}." if key else ""
    if isinstance(value, dict) and isinstance(shape, type) and issubclass(shape, Struct):
        shapes = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
        for name in value:
            if name not in shapes:
                raise unknown(prefix + name, name, shapes)
        return [(prefix + name, inner, shapes[name]) for name, inner in value.items()]
    if isinstance(value, dict) and get_origin(shape) is dict:
        return [(prefix + name, inner, get_args(shape)[1]) for name, inner in value.items()]
    if isinstance(value, list) and (get_origin(shape) is list or ... in get_args(shape)):
        return [(f"{key}[{place}]", inner, get_args(shape)[0]) for place, inner in enumerate(value, 1)]
    return []
