"""The table of suffixes, and the coded reasons why a file cannot be read."""

import tomllib
from pathlib import Path

import pytest
from locations import CHECKOUT

from hxman.media import file_kinds, suffixes
from hxman.media.image.files import ImageFile, UnreadableImageError


def test_each_suffix_is_listed_once_in_lower_case_with_its_dot():
    listed = [suffix for row in suffixes.FILE_TYPES for suffix in row.suffixes.split()]
    assert len(listed) == len(set(listed))
    assert [s for s in listed if Path(f"a{s}").suffix.lower() != s] == []


def test_each_extra_can_be_installed():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = {row.extra for row in suffixes.FILE_TYPES if row.extra}
    assert extras <= set(project["optional-dependencies"])


def test_what_reports_call_a_folders_files(tmp_path):
    expected = {
        "a.JPG": "images",
        "b.cr2": "images",
        "c.mov": "videos",
        "c.srt": ".srt files",
        "d.mp3": "recordings",
        "e.csv": "text files and tables",
        "a.json": "",
        "f.unheard": "other files",
    }
    assert file_kinds.categories_of(tmp_path, list(expected)) == expected


def test_a_reason_has_a_code_and_is_stored_in_english():
    with pytest.raises(UnreadableImageError) as refusal:
        ImageFile(Path("a.jpg"), b"").size()
    error = refusal.value
    assert (error.reason_notice.code, error.reason) == ("unreadable.empty", "an empty file")
    assert str(error) == "Cannot read a.jpg (an empty file); repair it or choose another image."
    assert "空文件" in error.notice.sentence("zh")


def test_a_reason_may_be_a_plain_sentence():
    assert UnreadableImageError(Path("a.jpg"), "it is {odd}").reason == "it is {odd}"
