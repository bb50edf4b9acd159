"""The command: parse, call the library, show."""

import io
import sys
import warnings
from typing import NoReturn

from hxman import HxmanError
from hxman.cli.app import app
from hxman.cli.output import plain, report_on_stderr

_INTERRUPTED = 130


def main() -> None:
    """Run the command. A mistake gets one sentence and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names can hold any bytes.
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Of oddities that it gets over.
    try:
        with report_on_stderr():
            app(prog_name="hxman")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print(
                "Stopped. What was finished is kept; repeat the command to go on.", file=sys.stderr
            )
        raise
    except HxmanError as error:
        _fail(str(error))
    except OSError as error:
        where = f" at {error.filename}" if error.filename else ""
        _fail(f"{error.strerror or error}{where}; put that right and run this again.")


def _fail(sentence: str) -> NoReturn:
    sys.exit(f"Error: {plain(sentence)}")
