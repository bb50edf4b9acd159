import os
import signal
import subprocess
import sys

import pytest
from locations import TESTS


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks the indexer")
def test_a_kill_ctrl_c_or_a_full_disk_loses_nothing():
    script = TESTS / "crashes.py"
    printed = subprocess.check_output(
        [sys.executable, script, "3", "SIGKILL", "SIGINT", "full"],
        # A shell's background job ignores Ctrl-C, and hands that down.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert printed.count(b"nothing was lost") == 3
