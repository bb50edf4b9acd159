"""Notices: what hxman has to say, as a code and parameters. A sentence is made only to show it.

The folder of each language holds its catalogue: TOML files that give each code a template for
`str.format`. English has every code, and stands in for whatever another language lacks.
"""

import logging
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ENGLISH = "en"
LANGUAGES = (ENGLISH, "zh")

log = logging.getLogger("hxman")


@dataclass(frozen=True)
class Notice:
    """Something that hxman has to say. Its `code` stays the same when its sentence is reworded."""

    code: str
    parameters: Mapping[str, object] = field(default_factory=dict, hash=False)
    """A parameter may be a notice too, such as the reason why a file was skipped."""

    def sentence(self, language: str = ENGLISH) -> str:
        template = catalogue(language).get(self.code) or catalogue(ENGLISH).get(self.code)
        if template is None:  # A user's own code may raise an HxmanError with a plain sentence.
            return self.code
        parameters = {
            name: value.sentence(language) if isinstance(value, Notice) else value
            for name, value in self.parameters.items()
        }
        return template.format_map(parameters)

    def __str__(self) -> str:
        return self.sentence()


def notice(code: str, /, **parameters: object) -> Notice:
    return Notice(code, parameters)


@cache
def catalogue(language: str) -> dict[str, str]:
    """Each code's template. The key `bad` in the table `[key]` has the code `key.bad`."""
    templates: dict[str, str] = {}
    for file in sorted(Path(__file__).with_name(language).glob("*.toml")):
        for subject, table in tomllib.loads(file.read_text(encoding="utf-8")).items():
            templates |= {f"{subject}.{name}": template for name, template in table.items()}
    return templates


_collected: ContextVar[list[Notice] | None] = ContextVar("collected", default=None)


def warn(code: str, /, **parameters: object) -> None:
    """Tell the user of something that may not be as they expect."""
    pass_on(Notice(code, parameters))


def pass_on(warning: Notice) -> None:
    """Give a warning to whoever collects them, or else to the log."""
    collected = _collected.get()
    if collected is None:
        log.warning("%s", warning, extra={"notice": warning})
    else:
        collected.append(warning)


def inform(code: str, /, **parameters: object) -> None:
    """Tell the user what is going on."""
    information = Notice(code, parameters)
    log.info("%s", information, extra={"notice": information})


@contextmanager
def collected_warnings() -> Iterator[list[Notice]]:
    """Meanwhile this thread's warnings go into the list, and not to the log."""
    warnings: list[Notice] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def _is_for_the_log(record: logging.LogRecord) -> bool:
    if (warnings := _collected.get()) is None or record.levelno < logging.WARNING:
        return True
    warnings.append(Notice(record.getMessage()))
    return False


log.addFilter(_is_for_the_log)
