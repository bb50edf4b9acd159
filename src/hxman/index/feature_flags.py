"""What a collection makes of its files beside the photos' vectors. It is remembered."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec

from hxman.core.items import EXTRA_FOR, TIMED, Kind
from hxman.core.records import sealed, unsealed
from hxman.messages.errors import HxmanError, one_of, require_extra
from hxman.schema.conditions import Condition, Not, all_of, has
from hxman.schema.terms import of_examined, of_kind
from hxman.store.protocol import Snapshot

NOTE = "extras"
WRITING, SPEECH = "writing", "speech "
"""How the marks of those passes on an item begin."""
_MODULES = {
    "videos": ["av"],
    "writing": ["rapidocr"],
    "speech": ["faster_whisper"],
    "thumbnails": [],
}


@dataclass(frozen=True)
class FeatureFlags:
    on: tuple[str, ...] = ("thumbnails",)
    speech_model: str = "openai/whisper-base"

    @staticmethod
    def of(store: Snapshot) -> "FeatureFlags":
        for stated in map(unsealed, store.notes(NOTE).values()):
            return FeatureFlags(tuple(stated["on"]), stated["speech_model"])
        return FeatureFlags()

    def __contains__(self, name: str) -> bool:
        return name in self.on

    @property
    def timed(self) -> tuple[Kind, ...]:
        return tuple(kind for kind, extra in EXTRA_FOR.items() if extra in self)

    @property
    def unexamined(self) -> dict[str, Condition]:
        """What each slow pass that is on has yet to see."""
        passes: dict[str, tuple[str, Iterable[Kind]]] = {
            "writing": (WRITING, ["image"]),
            "speech": (SPEECH + self.speech_model, TIMED),
        }
        return {
            name: all_of(has(*map(of_kind, kinds)), Not(has(of_examined(mark))))
            for name, (mark, kinds) in passes.items()
            if name in self
        }

    @property
    def note(self) -> dict[str, str]:
        return {NOTE: sealed(asdict(self))}


@dataclass(frozen=True)
class FlagChanges:
    """What one run turns on and off."""

    on: frozenset[str] = frozenset()
    off: frozenset[str] = frozenset()
    speech_model: str | None = None

    @staticmethod
    def of(on: Iterable[str], off: Iterable[str], speech_model: str | None) -> "FlagChanges":
        flag_changes = FlagChanges(_names(on), _names(off), speech_model)
        for both in flag_changes.on & flag_changes.off:
            raise HxmanError(f"--with and --without both name {both}; choose one.")
        for name in flag_changes.on:
            require(name)
        return flag_changes

    def applied(self, extras: FeatureFlags) -> FeatureFlags:
        on = tuple(name for name in _MODULES if name in ({*extras.on} | self.on) - self.off)
        return replace(extras, on=on, speech_model=self.speech_model or extras.speech_model)


def installed() -> list[str]:
    return [name for name, modules in _MODULES.items() if modules and all(map(find_spec, modules))]


def require(name: str) -> None:
    require_extra(name, f"--with {name}", *_MODULES[name])


def _names(given: Iterable[str]) -> frozenset[str]:
    each = [given] if isinstance(given, str) else given
    typed = (name for one in each for name in str(one).lower().replace(",", " ").split())
    return frozenset(one_of("thing to turn on or off", name, _MODULES) for name in typed)
