"""The command: parse, call the library, show."""

import io
import sys
import warnings
from typing import NoReturn

from hxman import HxmanError
from hxman.cli.app import app
from hxman.cli.output import completed, report_on_stderr
from hxman.messages.errors import needing_full_install
from hxman.util import environment

_INTERRUPTED = 130


def main() -> None:
    """Run the command. A mistake gets one sentence and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names can hold any bytes.
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Of oddities that it gets over.
    try:
        environment.cap_threads()
        with report_on_stderr(), needing_full_install():
            # On Windows, Click would put the files that match in the place of --exclude *.gif.
            app(prog_name="hxman", windows_expand_args=False)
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
    sys.exit(f"Error: {completed(sentence)}")
