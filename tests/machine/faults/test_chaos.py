"""A short chaos run. `make chaos` is the long one."""

import re
import subprocess
import sys

from tests.testbed.host import CHECKOUT


def test_a_short_run_leaves_nothing_stale():
    argv = [sys.executable, '-m', 'tests.chaos', '--faults', '12', '--seed', '2']

    done = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    last_line = done.stdout.splitlines()[-1]
    assert re.fullmatch(r'12 faults, 0 stale, worst recovery \d+\.\d s', last_line)
