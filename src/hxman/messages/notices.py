"""Notices: what hxman has to say, as a code and parameters. A sentence is made only to show it.

The folder of each language holds its catalogue: TOML files that give each code a template for
`str.format`. English has every code, and stands in for whatever another language lacks.

A template that suggests a command writes `{collection_flag}` after the command's name, as in
`hxman check{collection_flag}`. The command and the server fill that in with their collection.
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
    """Something that hxman has to say, such as a warning about a search.

    Attributes:
        code: Its name, which stays the same when its sentence is reworded.
        parameters: What the sentence is made from. A parameter may be a notice too, such as the
            reason why a file was skipped.
    """

    code: str
    parameters: Mapping[str, object] = field(default_factory=dict, hash=False)

    def sentence(self, language: str = ENGLISH, collection_flag: str = "") -> str:
        """Return the sentence in a language: "en" or "zh".

        `collection_flag`, such as " --collection shop.hx", completes any command that it suggests.
        """
        template = catalogue(language).get(self.code) or catalogue(ENGLISH).get(self.code)
        if template is None:  # A user's own code may raise an HxmanError with a plain sentence.
            return self.code
        values: dict[str, object] = {"collection_flag": collection_flag}
        for name, value in self.parameters.items():
            if isinstance(value, Notice):
                value = value.sentence(language, collection_flag)
            values[name] = value
        return template.format_map(values)

    def __str__(self) -> str:
        return self.sentence()


def notice(code: str, /, **parameters: object) -> Notice:
    """Make a notice from its code and its parameters."""
    return Notice(code, parameters)


def recognised(sentence: str, subject: str) -> Notice:
    """Return the notice behind a sentence that was stored in English, so that it can be translated.

    It is sought among one subject's templates, of which those with at most one plain parameter can
    be recognised. Any other sentence stands for itself.
    """
    codes = _codes_by_template(subject)
    if sentence in codes and "{" not in sentence:
        return Notice(codes[sentence])
    for template, code in codes.items():
        start, _, rest = template.partition("{")
        name, _, end = rest.partition("}")
        is_simple = start != "" and name.isidentifier() and "{" not in end
        if is_simple and sentence.startswith(start) and sentence.endswith(end):
            return Notice(code, {name: sentence.removeprefix(start).removesuffix(end)})
    return notice("stored_data.verbatim", text=sentence)


@cache
def _codes_by_template(subject: str) -> dict[str, str]:
    templates = catalogue(ENGLISH)
    return {templates[code]: code for code in templates if code.startswith(f"{subject}.")}


@cache
def catalogue(language: str) -> dict[str, str]:
    """Return each code's template. The key `bad` in the table `[key]` has the code `key.bad`."""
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
