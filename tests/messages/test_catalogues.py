"""Everything that hxman says has a code, and the catalogues agree with the source."""

import ast
import re
import tomllib
from collections import Counter
from string import Formatter

import pytest
from locations import CHECKOUT

from hxman import HxmanError
from hxman.messages.notices import LANGUAGES, catalogue, notice, recognised

SOURCE = CHECKOUT / "src/hxman"
PACKAGES = sorted(
    path.name
    for path in SOURCE.iterdir()
    if not path.name.startswith("_") and path.suffix != ".typed"
)
CODE = re.compile(r"[a-z_\d]+\.[a-z_\d]+")
BUILT_IN = {name for name in __builtins__ if name.endswith("Error")} | {"Error"}


def files_of(package):
    path = SOURCE / package
    return sorted(path.rglob("*.py")) if path.is_dir() else [path]


def calls_in(file):
    """Each call, with the name of what it calls."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Call):
            yield ast.unparse(node.func), node


def takes_a_code(name):
    last = name.rpartition(".")[2]
    is_our_error = last.endswith("Error") and last not in BUILT_IN and not last.startswith("_")
    return is_our_error or name in ("notice", "warn", "inform", "super().__init__")


def fields_of(template):
    names = (name for _, name, _, _ in Formatter().parse(template) if name)
    return {re.split(r"[.\[]", name)[0] for name in names} - {"collection_flag"}


@pytest.mark.parametrize("package", PACKAGES)
def test_the_source_speaks_in_codes_with_the_right_parameters(package):
    english, faults = catalogue("en"), []
    for file in files_of(package):
        for name, call in calls_in(file):
            place = f"{file.relative_to(SOURCE)}:{call.lineno}"
            first = call.args[0] if call.args else None
            if name in ("log.warning", "log.info") and file.name != "notices.py":
                faults.append(f"{place} logs a sentence")
            elif not takes_a_code(name):
                continue
            elif isinstance(first, ast.JoinedStr):
                faults.append(f"{place} has a sentence")
            elif isinstance(first, ast.Constant) and isinstance(first.value, str):
                given = {keyword.arg for keyword in call.keywords}
                if first.value not in english:
                    faults.append(f"{place} has no template")
                elif None not in given and not fields_of(english[first.value]) <= given:
                    faults.append(f"{place} lacks a parameter")
    assert faults == []


def test_every_template_is_used():
    source = "".join(file.read_text(encoding="utf-8") for file in SOURCE.rglob("*.py"))
    made_up_of_parts = set(re.findall(r'f"([a-z_]+)\.\{', source))
    unused = [
        code
        for code in catalogue("en")
        if f'"{code}"' not in source and code.partition(".")[0] not in made_up_of_parts
    ]
    assert unused == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_translation_uses_only_the_parameters_of_its_code(language):
    english = catalogue("en")
    for code, template in catalogue(language).items():
        assert CODE.fullmatch(code)
        assert fields_of(template) <= fields_of(english[code]), code


def test_a_users_text_stays_text_in_a_sentence():
    error = HxmanError("argument.not_a_list", kind=notice("{kind} %s"))
    assert (error.code, str(error)) == (
        "argument.not_a_list",
        "Give a list, not one {kind} %s; put [ ] around it.",
    )
    assert error.notice.sentence("zh").startswith("请给出列表")


def test_a_suggested_command_is_completed_and_a_users_text_is_not():
    waiting = notice("indexed_file.waiting", path="hxman index.jpg")
    cut_off = notice("serving.download_cut_off", reason=waiting)
    assert cut_off.sentence("en", " --collection c").count("--collection") == 1
    assert "let hxman index --collection c finish" in cut_off.sentence("en", " --collection c")
    assert "let hxman index finish" in str(cut_off)


@pytest.mark.parametrize(
    ("stored", "code"),
    [
        ("an empty file", "unreadable.empty"),
        ("larger than 500 MB", "unreadable.too_large"),
        ("damaged: no frame can be decoded", "unreadable.no_frame"),
        ("damaged: {cut off}", "unreadable.damaged"),
        ("{detail}", "stored_data.verbatim"),
        ("argument.not_a_list", "stored_data.verbatim"),
    ],
)
def test_a_reason_that_was_stored_in_english_is_recognised(stored, code):
    reason = recognised(stored, "unreadable")
    assert (reason.code, str(reason)) == (code, stored)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_command_that_is_suggested_names_the_collection(language):
    command = re.compile(r"hxman (index|check|info|remove|relocate|drop)(?![a-z{]| --collection)")
    assert [code for code, text in catalogue(language).items() if command.search(text)] == []


def test_no_code_is_defined_twice():
    codes = Counter(
        f"{subject}.{name}"
        for file in (SOURCE / "messages/en").glob("*.toml")
        for subject, table in tomllib.loads(file.read_text(encoding="utf-8")).items()
        for name in table
    )
    assert [code for code, count in codes.items() if count > 1] == []
