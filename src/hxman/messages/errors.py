"""The error that a user can do something about, and checks that raise it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from numbers import Integral
from typing import TypeVar

from hxman.messages.notices import Notice

Choice = TypeVar("Choice")

_NOT_IN_SLIM = "gensim", "matplotlib", "pymatreader", "scipy", "sklearn", "torch", "transformers"
_LIMITS = {"gensim": " on Python 3.13 or older", "torch": ", which an Intel Mac cannot have"}


class HxmanError(Exception):
    """Bad input or a missing resource. Its sentence names the cause and the fix."""

    def __init__(self, code: str, /, **parameters: object) -> None:
        super().__init__(code)
        self.notice = Notice(code, parameters)

    @property
    def code(self) -> str:
        """For programs: it stays the same when the sentence is reworded."""
        return self.notice.code

    def __str__(self) -> str:
        return self.notice.sentence()


class StoreError(HxmanError):
    """The collection itself cannot be used, whatever is asked of it."""


class AbsentError(StoreError):
    """Nothing was ever stored there."""


class BusyError(StoreError):
    """Another run is writing."""


class ChangedError(StoreError):
    """A writer has replaced what was being read. Reading it all again will do."""

    def __init__(self, location: object) -> None:
        super().__init__(f"{location} has changed or been deleted meanwhile; run this again.")


class DamageError(StoreError):
    """Something stored disagrees with its checksum."""

    def __init__(self) -> None:
        super().__init__("The collection's catalogue is damaged; run hxman check on it.")


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Names the cure where one of the libraries that the slim install lacks is imported."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (name := (error.name or "").partition(".")[0]) not in _NOT_IN_SLIM:
            raise
        raise HxmanError(
            f"This needs hxman's full install{_LIMITS.get(name, '')}; "
            "uninstall hxman-slim if you have it, and in a clone run pip install ."
        ) from error


def require_extra(extra: str, use: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise HxmanError(
            f"{use} needs hxman's extra; in your clone, run pip install '.[{extra}]' "
            f"or, for the slim install, './slim[{extra}]'."
        )


def one_of(name: str, value: object, choices: Collection[Choice]) -> Choice:
    """Return the choice that `value` equals, or say what the choices are."""
    for choice in choices:
        if value == choice:
            return choice
    *others, last = map(str, choices)
    listed = f"{', '.join(others)} or {last}" if others else last
    raise HxmanError(f"The {name} must be {listed}, not {value!r}.")


def whole_number(name: str, value: object, least: int, most: int = 2**31 - 1) -> int:
    """Return `value` as an int, or say what the range is."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise HxmanError(
            "argument.not_a_whole_number", name=name, least=least, most=most, value=value
        )
    return int(value)


def several(values: Iterable[Choice]) -> Iterable[Choice]:
    """Refuse one value where a list of them is meant."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise HxmanError("argument.not_a_list", kind=type(values).__name__)
    return values
