"""The command: parse, call the library, show."""

import gc
import io
import sys
import warnings

from hxman import HxmanError, Notice
from hxman.cli.app import app
from hxman.cli.output import report_on_stderr, sentence
from hxman.messages.errors import needing_full_install
from hxman.messages.notices import notice
from hxman.util import environment

# The exit status after Ctrl-C.
_INTERRUPTED = 130
# Python looks for garbage after every 700 new objects. Loading the libraries makes hundreds of
# thousands, and none of them is garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    """Run the command. A mistake gets one sentence and no traceback."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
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
            print(sentence(notice("command.interrupted")), file=sys.stderr)
        raise
    except HxmanError as error:
        sys.exit(f"Error: {sentence(error.notice)}")
    except OSError as error:
        sys.exit(f"Error: {sentence(_system_error(error))}")


def _system_error(error: OSError) -> Notice:
    reason = error.strerror or str(error)
    if error.filename:
        return notice("command.system_error_at", reason=reason, path=error.filename)
    return notice("command.system_error", reason=reason)
