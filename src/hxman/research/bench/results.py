"""A bench folder: the set-up and each finished run, from which every report is drawn."""

import json
from pathlib import Path
from typing import Any

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.util.files import replace_file

FORMAT_VERSION = 2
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
        earlier = self.setup() or setup
        if earlier.get("fingerprint") != setup["fingerprint"]:
            raise HxmanError(
                f"{self.path} has results for other pairs, or another split, preset or backbone; "
                "repeat the flags that made them, or choose another --out."
            )
        for method, recipe in setup["recipes"].items():
            if earlier["recipes"].get(method, recipe) != recipe:
                log.warning("%s has changed, so its earlier runs leave the reports.", method)
        remembered = {
            "recipes": earlier["recipes"] | setup["recipes"],
            "database_codes": [*dict.fromkeys(earlier["database_codes"] + setup["database_codes"])],
        }
        write_json(self.path / "setup.json", {"format": FORMAT_VERSION} | setup | remembered)
        write_json(self.path / "split.json", split)

    def finished(self, run: Record) -> Record | None:
        """What is stored of this run, if it gave scores."""
        file = self._run_file(run)
        return stored if file.exists() and "error" not in (stored := _read(file)) else None

    def forget(self, run: Record) -> None:
        self._run_file(run).unlink()

    def save(self, run: Record) -> None:
        write_json(self._run_file(run), {"format": FORMAT_VERSION} | run)

    def setup(self) -> Record:
        """Empty in a new folder. Format 1 had no cut-offs, and left out untagged images."""
        file = self.path / "setup.json"
        return {"cutoffs": [], "untagged": False} | _read(file) if file.exists() else {}

    def runs(self) -> list[Record]:
        """Those of each method's latest recipe. The others stay on disk."""
        latest = self.setup()["recipes"]
        stored = map(_read, sorted((self.path / "runs").glob("*.json")))
        return [run for run in stored if latest.get(run["method"]) == run["recipe"]]

    def _run_file(self, run: Record) -> Path:
        name = f"{run['method']}-{run['bits'] or 'real'}-{run['seed']}-{run['recipe']}.json"
        return self.path / "runs" / name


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
