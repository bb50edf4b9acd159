"""Hashing methods: features in, codes out."""

from importlib import import_module
from typing import TYPE_CHECKING

from hxman.messages.errors import one_of

if TYPE_CHECKING:
    from hxman.methods.base import Method

__all__ = ["create", "names"]

# Imported on use, so that one method's libraries never slow down another's search.
_REGISTRY = {
    "hxman": "hxman.method:HxMan",
    "itq": "itq:Itq",
    "cca": "baselines.cca:Cca",
    "jfssl": "baselines.jfssl:Jfssl",
    "cmfh": "baselines.cmfh:Cmfh",
    "scm": "baselines.scm:ScmSeq",
    "scm-orth": "baselines.scm:ScmOrth",
    "stmh": "baselines.stmh:Stmh",
    "seph": "baselines.seph:Seph",
    "dcmh": "baselines.dcmh:Dcmh",
    "sdch": "baselines.sdch:Sdch",
    "dsph": "baselines.dsph:Dsph",
}


def names() -> list[str]:
    """The methods that `create` knows."""
    return list(_REGISTRY)


def create(name: str, /, bits: int = 64, seed: int = 0, **settings: object) -> "Method":
    """Make a method, ready to `fit`. Keywords replace its default settings."""
    module, _, class_name = _REGISTRY[one_of("method", name, _REGISTRY)].partition(":")
    method: Method = getattr(import_module(f"{__name__}.{module}"), class_name)(
        bits, seed, settings
    )
    return method
