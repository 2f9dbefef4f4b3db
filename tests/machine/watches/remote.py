"""Runs watches on a machine of the test bed, and brings their readings here."""

import functools
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from kicker._reading import from_json
from kicker._watches.specs import to_spec
from tests.chaos.waiting import wait_for
from tests.testbed.cache import cached
from tests.testbed.debian import chosen_release
from tests.testbed.host import CHECKOUT, run
from tests.testbed.machines import Lxd
from tests.unit.probes.feed import Feed

FOLDER = '/opt/watches'
STATE = '/var/lib/watches'
PINS = CHECKOUT / 'requirements/dev.txt'
PACKAGES = ['asn1crypto', 'h11', 'inotify-simple', 'jeepney', 'pyyaml', 'watchdog']
# An API server on a busy host can take most of this to start.
DEADLINE = 90


@contextmanager
def launch(hostname):
    machine, python = Lxd.attach().launch(hostname), chosen_release().python
    try:
        machine.push(cached('watch-dependencies', [PINS, python, *PACKAGES], _install), FOLDER)
        machine.push(CHECKOUT / 'kicker', f'{FOLDER}/kicker')
        machine.push(Path(__file__).with_name('reporter.py'), f'{FOLDER}/reporter.py')
        yield machine
    finally:
        machine.delete()


def _install(folder):
    uv = Path(sys.executable).with_name('uv')
    options = ['--python', sys.executable, '--python-version', chosen_release().python]
    options += ['--constraints', PINS]
    run([uv if uv.exists() else 'uv', 'pip', 'install', '--target', folder, *options, *PACKAGES])


def sh(machine, script):
    return machine.run(['sh', '-ec', script]).stdout.strip()


@contextmanager
def remembering(machine, watch):
    """Yield the feed of a watch whose notes outlive it. A service is missed after a moment."""
    remote = Remote(machine, ['env', f'STATE_DIRECTORY={STATE}', 'LASTING=0.2'])
    try:
        yield remote(watch)
    finally:
        log = remote.close()
    assert log == ''


def await_note(machine, text, is_there=True):
    grep = f'grep -rlsF {text} {STATE} || true'
    wait_for('the note', lambda: bool(sh(machine, grep)) == is_there)


class Remote:
    """One monitor on a machine. Call it with a watch to get that watch's `Feed`."""

    def __init__(self, machine, wrapper=()):
        argv = machine.exec_argv([*wrapper, 'python3', '-S', f'{FOLDER}/reporter.py'])
        pipes = dict.fromkeys(('stdin', 'stdout', 'stderr'), subprocess.PIPE)
        self._process = subprocess.Popen(argv, text=True, bufsize=1, **pipes)
        greeting = self._process.stdout.readline()
        assert greeting, self._process.stderr.read()
        self.pid = int(greeting)
        self._feeds = []
        self._checks = {}
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __call__(self, watch):
        feed, number = Feed(DEADLINE), len(self._feeds)
        feed.request_check = functools.partial(self._check, number)
        self._feeds.append(feed)
        print(json.dumps([number, to_spec(watch)]), file=self._process.stdin)
        return feed

    def close(self):
        """Stop the monitor, and return what it logged."""
        self._process.stdin.close()
        self._reader.join(DEADLINE)
        with self._process:
            return self._process.stderr.read()

    def _check(self, number, done):
        self._checks[number] = done
        print(json.dumps([number, None]), file=self._process.stdin)

    def _read(self):
        for number, reading in map(json.loads, self._process.stdout):
            if reading is None:
                self._checks.pop(number)()
            else:
                self._feeds[number](from_json(reading))
