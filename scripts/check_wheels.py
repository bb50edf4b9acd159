"""Checks that both installs resolve to ready wheels, on each system and Python that they claim."""

import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHONS = "3.11", "3.12", "3.13", "3.14"
SYSTEMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
)
NO_RUNTIME = "x86_64-apple-darwin", "3.14"  # ONNX Runtime has no wheel for it.


def fault(project, system, python):
    """Return why a project's dependencies do not resolve to wheels there, or "" if they do."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--only-binary=:all:"]
    command += [f"--python-platform={system}", f"--python-version={python}", "-"]
    settings = tomllib.loads((ROOT / project / "pyproject.toml").read_text())
    needs = settings["project"]["dependencies"]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(
        command, input="\n".join(needs), capture_output=True, text=True, env=variables
    )
    return done.stderr if done.returncode else ""


def main():
    cases = [case for case in product((".", "slim"), SYSTEMS, PYTHONS) if case[1:] != NO_RUNTIME]
    with ThreadPoolExecutor(10) as threads:
        results = zip(cases, threads.map(lambda case: fault(*case), cases), strict=True)
        faults = [f"{case}: {found}" for case, found in results if found]
    print(*faults, f"{len(cases) - len(faults)} of {len(cases)} resolve to wheels.", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
