"""The errors that a user can do something about, and checks that raise them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from numbers import Integral
from typing import TypeVar

from hxman.messages.notices import Notice

Choice = TypeVar("Choice")

# The libraries that the slim install lacks, each with the code of what to do about that.
_NOT_IN_SLIM = {
    "gensim": "install.needs_full_and_older_python",
    "matplotlib": "install.needs_full",
    "pymatreader": "install.needs_full",
    "scipy": "install.needs_full",
    "sklearn": "install.needs_full",
    "torch": "install.needs_full_with_torch",
    "transformers": "install.needs_full",
}


class HxmanError(Exception):
    """Bad input or a missing resource.

    `str(error)` is one English sentence that names the cause and the fix. Programs should test
    `code`, and `notice` holds the parameters that the sentence was made from.
    """

    def __init__(self, code: str = "", /, **parameters: object) -> None:
        super().__init__(code)
        self.notice = Notice(code, parameters)

    @property
    def code(self) -> str:
        """The name of what went wrong, which stays the same when the sentence is reworded."""
        return self.notice.code

    @property
    def args(self) -> tuple[str]:  # type: ignore[override]
        """The sentence, as for any exception. It is made only when it is asked for."""
        return (str(self),)

    def __str__(self) -> str:
        return self.notice.sentence()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class TokenError(HxmanError):
    """A visitor's token is forged, withdrawn or has expired."""


class StoreError(HxmanError):
    """The collection itself cannot be used, whatever is asked of it."""


class AbsentError(StoreError):
    """Nothing was ever stored there."""


class BusyError(StoreError):
    """Another run is writing."""


class ChangedError(StoreError):
    """A writer has replaced what was being read. Reading it all again will do."""

    def __init__(self, location: object) -> None:
        super().__init__("stored_data.changed", location=location)


class DamageError(StoreError):
    """Something stored disagrees with its checksum."""

    def __init__(self) -> None:
        super().__init__("stored_data.damaged")


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Name the cure where one of the libraries that the slim install lacks is imported."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _NOT_IN_SLIM:
            raise
        raise HxmanError(_NOT_IN_SLIM[library]) from error


def require_extra(extra: str, use: str | Notice, *modules: str) -> None:
    """Say how to install an extra, unless its modules are there. `use` is what needs them."""
    if not all(map(find_spec, modules)):
        raise HxmanError("install.needs_extra", use=use, extra=extra)


def one_of(name: str | Notice, value: object, choices: Collection[Choice]) -> Choice:
    """Return the choice that `value` equals, or say what the choices are."""
    for choice in choices:
        if value == choice:
            return choice
    *others, last = map(str, choices)
    if not others:
        raise HxmanError("argument.not_the_only_choice", name=name, choice=last, value=value)
    raise HxmanError(
        "argument.not_a_choice", name=name, others=", ".join(others), last=last, value=value
    )


def whole_number(name: str | Notice, value: object, least: int, most: int = 2**31 - 1) -> int:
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
