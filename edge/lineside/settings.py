"""The base of every table in the configuration."""

from typing import Annotated

from msgspec import Meta, Struct

TcpPort = Annotated[int, Meta(ge=1, le=65535)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Budget = Annotated[float, Meta(ge=2, le=10_000_000)]  # records to one false alarm


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Declare bounds with `Annotated` and `Literal`, and raise ValueError from `__post_init__` for the rest.

    The loader adds the file and the key to the message. A field of type `Path` starts at the configuration file.
    """
