"""A bench folder: the set-up and each finished run, from which every report is drawn."""

import json
from pathlib import Path
from typing import Any

from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.util.files import replace_file

FORMAT_VERSION = 4
JsonObject = dict[str, Any]

FIRST_FORMAT_WITH_NDCG = 3
FIRST_FORMAT_WITH_SEEN_UNSEEN = 4

# Format 1 did not state these: it had no cut-offs, and left out untagged images.
_SETUP_OF_FORMAT_1: JsonObject = {"cutoffs": [], "untagged": False}


class ResultsFolder:
    """The folder that a bench writes, and from which a later one goes on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists() or (path / "setup.json").is_file():
            return
        if path.is_file() or any(path.iterdir()):
            raise HxmanError("bench_folder.not_empty", path=path)

    def begin(self, setup: JsonObject, split: JsonObject) -> None:
        """Note the set-up. Results of another data set, split or backbone never share a table."""
        earlier = self.setup() or setup
        if earlier.get("fingerprint") != setup["fingerprint"]:
            raise HxmanError("bench_folder.other_task", path=self.path)
        for method, recipe in setup["recipes"].items():
            if earlier["recipes"].get(method, recipe) != recipe:
                warn("bench.method_changed", method=method)
        remembered = {
            "recipes": earlier["recipes"] | setup["recipes"],
            "database_codes": [*dict.fromkeys(earlier["database_codes"] + setup["database_codes"])],
        }
        write_json(self.path / "setup.json", {"format": FORMAT_VERSION} | setup | remembered)
        write_json(self.path / "split.json", split)

    def finished(self, run: JsonObject) -> JsonObject | None:
        """Return what is stored of this run, if it gave scores."""
        file = self._run_file(run)
        if not file.exists():
            return None
        stored = _read(file)
        return None if "error" in stored else stored

    def forget(self, run: JsonObject) -> None:
        """Delete what is stored of a run."""
        self._run_file(run).unlink()
        self.codes_file(run).unlink(missing_ok=True)

    def save(self, run: JsonObject) -> None:
        """Store a run, with its scores or its error."""
        write_json(self._run_file(run), {"format": FORMAT_VERSION} | run)

    def setup(self) -> JsonObject:
        """Return the stored set-up, which is empty in a new folder."""
        file = self.path / "setup.json"
        if not file.exists():
            return {}
        return _SETUP_OF_FORMAT_1 | _read(file)

    def runs(self) -> list[JsonObject]:
        """Return the runs of each method's latest recipe. The others stay on disk."""
        latest = self.setup()["recipes"]
        stored = map(_read, sorted((self.path / "runs").glob("*.json")))
        return [run for run in stored if latest.get(run["method"]) == run["recipe"]]

    def codes_file(self, run: JsonObject) -> Path:
        """Return where a run's codes go."""
        return self.path / "codes" / self._run_file(run).with_suffix(".mat").name

    def _run_file(self, run: JsonObject) -> Path:
        name = f"{run['method']}-{run['bits'] or 'real'}-{run['seed']}-{run['recipe']}.json"
        return self.path / "runs" / name


def write_json(file: Path, value: object) -> None:
    """Write a file of strict JSON, all at once."""
    replace_file(file, json.dumps(value, allow_nan=False).encode())


def _read(file: Path) -> JsonObject:
    try:
        record: JsonObject = json.loads(file.read_bytes())
        is_newer = record["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise HxmanError("bench_folder.damaged", path=file) from None
    if is_newer:
        raise HxmanError("bench_folder.newer_format", path=file, version=record["format"])
    return record
