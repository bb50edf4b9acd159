"""Who takes part: hxman's methods, a researcher's own class, or codes made elsewhere."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from hxman import methods
from hxman.messages.errors import HxmanError
from hxman.models.presets import Preset
from hxman.research.bench.ablations import ABLATIONS, PLAIN, PLAIN_CANDIDATES, STATED
from hxman.research.bench.built_in import AblatedHxman, BuiltInEntrant, HxmanVariant
from hxman.research.bench.entrant import Entrant
from hxman.research.bench.own_class import UserClassEntrant
from hxman.research.bench.own_codes import UserCodesEntrant

# A name becomes part of a file's name.
_NAME = re.compile(r"[^\W_][\w.-]{0,63}")


def gather(
    names: Sequence[str],
    codes: Mapping[str, Sequence[Path]],
    settings: Mapping[str, object],
    preset: Preset,
    tune: bool,
) -> list[Entrant]:
    """Make the entrants. Settings are keyed `method.setting`; hxman's hold for its ablations."""
    names = _with_ablations_spelled_out(names)
    given = _settings_by_method(names, settings)

    @cache  # An ablation shares the whole network's entrant, and so its tuning.
    def built_in(name: str) -> BuiltInEntrant:
        return BuiltInEntrant(name, preset.settings(name, given[name]), tune)

    @cache
    def own_class(file: str, name: str) -> UserClassEntrant:
        return UserClassEntrant(f"{file}:{name}", given[name], tune)

    def entrant(name: str) -> Entrant:
        if name in ABLATIONS:
            change = preset.settings("hxman", {**ABLATIONS[name].settings, **given[name]})
            return AblatedHxman(name, built_in("hxman"), change)
        if name in (STATED, PLAIN):
            fixed = preset.settings("hxman", given["hxman"] | given[name])
            if name == STATED:
                return HxmanVariant(name, fixed, tunes=False)
            if preset.name != "paper":
                raise HxmanError("bench_entrant.needs_paper_preset", name=name)
            return HxmanVariant(name, fixed, tune, PLAIN_CANDIDATES)
        if name.endswith(".py"):
            raise HxmanError("bench_entrant.no_class_named", name=name)
        if ":" in name:
            file, _, title = name.rpartition(":")
            class_name, dash, variant = title.partition("-")
            whole = own_class(file, class_name)
            return whole.variant(variant, given[title]) if dash else whole
        return built_in(name)

    entrants = [entrant(name) for name in names]
    entrants += [UserCodesEntrant(name, files) for name, files in codes.items()]
    unused = [name for name in [*methods.names(), *ABLATIONS, STATED, PLAIN] if name not in names]
    _check_names([*(entrant.name.lower() for entrant in entrants), *unused])
    return entrants


def tuned_blocks(entrants: Sequence[Entrant]) -> int:
    """Return how many blocks are tuned. Images are encoded once, so all entrants must agree."""
    wanted = {
        entrant.tuned_blocks
        for entrant in entrants
        if isinstance(entrant, BuiltInEntrant) and entrant.tuned_blocks is not None
    }
    if len(wanted) > 1:
        raise HxmanError("bench_entrant.tuned_blocks_differ")
    return wanted.pop() if wanted else 0


def _with_ablations_spelled_out(names: Sequence[str]) -> list[str]:
    spelled_out: list[str] = []
    for name in names:
        spelled_out += ABLATIONS if name == "ablations" else [name]
    return spelled_out


def _settings_by_method(
    names: Sequence[str], settings: Mapping[str, object]
) -> dict[str, dict[str, object]]:
    given: dict[str, dict[str, object]] = {name.rpartition(":")[2]: {} for name in names}
    if given.keys() & {*ABLATIONS, STATED, PLAIN}:
        given.setdefault("hxman", {})
    for name in names:
        if ":" in name:  # A class's settings hold for its variants.
            given.setdefault(name.rpartition(":")[2].partition("-")[0], {})
    for key, value in settings.items():
        method, _, setting = key.partition(".")
        if method not in given or setting in ("bits", "seed"):
            raise HxmanError("bench_entrant.unknown_method", key=key)
        given[method][setting] = value
    return given


def _check_names(taken: list[str]) -> None:
    for name in taken:
        if taken.count(name) > 1:
            raise HxmanError("bench_entrant.name_taken", name=name)
        if not _NAME.fullmatch(name):
            raise HxmanError("bench_entrant.bad_name", name=name)
