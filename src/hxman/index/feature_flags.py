"""What a collection makes of its files beside the photos' vectors: `--with` and `--without`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.util import find_spec

from hxman.core.items import EXTRA_FOR, TIMED, Kind
from hxman.core.records import sealed
from hxman.index.meaning_space import AWAITING_MEANING
from hxman.index.notes import FEATURE_FLAGS, Notes
from hxman.messages.errors import HxmanError, one_of, require_extra
from hxman.schema.conditions import Condition, Not, all_of, has
from hxman.schema.terms import of_examined, of_kind
from hxman.store.protocol import Snapshot
from hxman.util import environment

# The marks that a stage leaves on an item that it has seen. That for speech ends in its model.
# Their numbers are raised when a stage has come to find more, so that it goes through all again.
ANY_OCR_MARK = "writing"
OCR_MARK = f"{ANY_OCR_MARK} 2"
ANY_SPEECH_MARK = "speech "
SPEECH_MARK = f"{ANY_SPEECH_MARK}2 "

_MODULES_NEEDED = {
    "videos": ["av"],
    "writing": ["rapidocr"],
    "speech": ["faster_whisper"],
    "thumbnails": [],
    "meaning": [],
}
ON_BY_DEFAULT = "thumbnails", "meaning"


@dataclass(frozen=True)
class FeatureFlags:
    """The features that are on. The collection remembers them."""

    on: tuple[str, ...] = ON_BY_DEFAULT
    speech_model: str = "openai/whisper-base"

    @staticmethod
    def of(store: Snapshot) -> "FeatureFlags":
        stated = Notes(store).value(FEATURE_FLAGS)
        if stated is None:
            return FeatureFlags()
        on = tuple(stated["on"])
        # A note from before there was this feature names it neither way.
        if "meaning" not in (*on, *stated.get("off", ())):
            on += ("meaning",)
        return FeatureFlags(on, stated["speech_model"])

    def __contains__(self, name: str) -> bool:
        return name in self.on

    @property
    def timed(self) -> tuple[Kind, ...]:
        """The kinds of file that are indexed beside images."""
        return tuple(kind for kind, feature in EXTRA_FOR.items() if feature in self)

    @property
    def unexamined(self) -> dict[str, Condition]:
        """For OCR, transcription and meaning, if they are on, the items that wait for them."""
        conditions = {}
        if "writing" in self:
            conditions["writing"] = without_mark(OCR_MARK, ["image"])
        if "speech" in self:
            conditions["speech"] = without_mark(SPEECH_MARK + self.speech_model, TIMED)
        if "meaning" in self and environment.reads_meaning():
            conditions["meaning"] = AWAITING_MEANING
        return conditions

    @property
    def note(self) -> dict[str, str]:
        off = [name for name in _MODULES_NEEDED if name not in self]
        return {
            FEATURE_FLAGS: sealed({"on": self.on, "off": off, "speech_model": self.speech_model})
        }


@dataclass(frozen=True)
class FlagChanges:
    """The features that one job turns on and off."""

    on: frozenset[str] = frozenset()
    off: frozenset[str] = frozenset()
    speech_model: str | None = None

    @staticmethod
    def of(on: Iterable[str], off: Iterable[str], speech_model: str | None) -> "FlagChanges":
        """Check the names as a user has typed them."""
        changes = FlagChanges(_names(on), _names(off), speech_model)
        if conflicts := changes.on & changes.off:
            raise HxmanError("features.both_on_and_off", name=min(conflicts))
        for name in changes.on:
            require(name)
        return changes

    def applied(self, flags: FeatureFlags) -> FeatureFlags:
        wanted = (set(flags.on) | self.on) - self.off
        on = tuple(name for name in _MODULES_NEEDED if name in wanted)
        return replace(flags, on=on, speech_model=self.speech_model or flags.speech_model)


def without_mark(mark: str, kinds: Iterable[Kind]) -> Condition:
    """The encoded items of these kinds that the stage with this mark has not seen."""
    return all_of(has(*map(of_kind, kinds)), Not(has(of_examined(mark))))


def installed() -> list[str]:
    """The features that need libraries of their own, and have them on this machine."""
    return [
        name
        for name, modules in _MODULES_NEEDED.items()
        if modules and all(map(find_spec, modules))
    ]


def require(name: str) -> None:
    """Raise an error that says what to install, if this feature's libraries are missing."""
    require_extra(name, f"--with {name}", *_MODULES_NEEDED[name])


def _names(given: Iterable[str]) -> frozenset[str]:
    typed = given if isinstance(given, str) else " ".join(map(str, given))
    names = typed.lower().replace(",", " ").split()
    return frozenset(one_of("thing to turn on or off", name, _MODULES_NEEDED) for name in names)
