"""Short chaos runs. `make chaos` is the long one."""

import re
import subprocess
import sys

import pytest

from tests.testbed.host import CHECKOUT

pytestmark = pytest.mark.slow


def run_chaos(*, seed, faults=0, principal_faults=0):
    """Return the output of a run, which must pass."""
    argv = [sys.executable, '-m', 'tests.chaos', f'--seed={seed}']
    argv += [f'--faults={faults}', f'--principal-faults={principal_faults}']

    done = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    summary = rf'{faults + principal_faults} faults, 0 harmful, 0 stale, worst recovery \d+\.\d s'
    assert re.fullmatch(summary, done.stdout.splitlines()[-1])
    return done.stdout


def test_a_short_run_leaves_nothing_stale():
    run_chaos(seed=2, faults=12)


def test_a_short_run_beside_principals_does_no_harm():
    output = run_chaos(seed=239, principal_faults=11)

    # An edit of the repertoire changes what the seed does.
    for fault in 'hook_raising', 'slow_hook_in_demand', 'snap_crash_looping', 'upgraded_by_dpkg':
        assert fault in output
    assert re.search(r'^healer\d+: \d+ kicks, [1-9]\d* tried to restart', output, re.MULTILINE)
