"""A bench folder: the set-up and each finished run, from which every report is drawn."""

import json
from pathlib import Path
from typing import Any

from hxman.errors import HxmanError
from hxman.files import replace_file

FORMAT_VERSION = 1
Record = dict[str, Any]


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if (
            path.exists()
            and not (path / "setup.json").is_file()
            and (path.is_file() or any(path.iterdir()))
        ):
            raise HxmanError(f"{path} holds something else; give the bench a new or empty folder.")

    def begin(self, setup: Record, split: Record) -> None:
        """Results of another data set, split or backbone must never share a table."""
        file = self.path / "setup.json"
        if file.exists() and _read(file).get("fingerprint") != setup["fingerprint"]:
            raise HxmanError(
                f"{self.path} has results for other pairs, or another split or backbone; "
                "choose another --out."
            )
        write_json(file, {"format": FORMAT_VERSION} | setup)
        write_json(self.path / "split.json", split)

    def is_finished(self, name: str, recipe: str) -> bool:
        file = self._run_file(name)
        run = _read(file) if file.exists() else {}
        return run.get("recipe") == recipe and "error" not in run

    def save(self, name: str, run: Record) -> None:
        write_json(self._run_file(name), {"format": FORMAT_VERSION} | run)

    def setup(self) -> Record:
        return _read(self.path / "setup.json")

    def runs(self) -> list[Record]:
        return [_read(file) for file in sorted((self.path / "runs").glob("*.json"))]

    def _run_file(self, name: str) -> Path:
        return self.path / "runs" / f"{name}.json"


def write_json(file: Path, value: object) -> None:
    replace_file(file, json.dumps(value, allow_nan=False).encode())


def _read(file: Path) -> Record:
    try:
        record: Record = json.loads(file.read_bytes())
        is_newer = record["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise HxmanError(f"{file} is damaged or is not the bench's; move it away.") from None
    if is_newer:
        raise HxmanError(f"{file} has results format {record['format']}; upgrade hxman.")
    return record
