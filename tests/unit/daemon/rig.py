"""The real daemon in a thread, under a temporary root, with a shell script for Juju."""

import asyncio
import contextlib
import gc
import subprocess
import sys
import threading
import time
from pathlib import Path

import kicker
from kicker._daemon.daemon import Daemon
from kicker._paths import Paths
from kicker._protocol import control, inbox
from kicker._protocol.settings import Settings
from kicker._watches.specs import to_spec

DEADLINE = 30.0

# The command waits while the file `locked` exists, and outlives its client as Juju's does.
JUJU_EXEC = r"""
[[ $# == 3 && $1 == -u ]] || { echo "ERROR unexpected arguments: $*" >&2; exit 2; }
cd "$ROOT/agents/unit-${2/\//-}/charm" || exit
output=$(
  echo "$2" >>"$ROOT/commands"
  while [[ -e $ROOT/locked ]]; do sleep 0.01; done
  [[ -e $ROOT/machine-lock ]] && exec 9<"$ROOT/machine-lock" && flock 9
  JUJU_CONTEXT_ID=$BASHPID PATH=$ROOT/usr/bin:$PATH bash -c "$3" 2>&1 </dev/null 9<&-; status=$?
  echo "$2" >>"$ROOT/ended"; exit $status
) 2>/dev/null
status=$?
((status == 137)) && { echo 'ERROR r.runner.RunCommands: signal: killed' >&2; exit 1; }
echo "$output"; exit $status
"""

ACKNOWLEDGE = """
import sys; sys.path.insert(0, sys.argv[1])
from pathlib import Path
from kicker import _paths
from kicker._protocol import control, kick_output
paths = _paths.Paths("app/0", Path(sys.argv[2]))
snapshot = control.ask(paths, {"do": "snapshot", "kick": True}, timeout=30)
control.ask(paths, {"do": "admit"}, timeout=30)
print(kick_output.acknowledgement(snapshot))
"""

HOLD_LOCK = """
import fcntl, sys
fcntl.lockf(lock := open(sys.argv[1], "w"), fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


class Rig:
    def __init__(self, root):
        self.root = root
        self.paths = Paths('app/0', root)
        self.switch = root / 'switch'
        self.charm = self.add_unit('app/0')
        self.exit_status = None
        self._thread = None
        self.program('usr/bin/juju-exec', JUJU_EXEC)
        self.program('usr/bin/juju-log', 'echo "${@: -1}" >>"$ROOT/log"')
        checkout = Path(kicker.__file__).parent.parent
        acknowledge = f"exec {sys.executable} -S -c '{ACKNOWLEDGE}' {checkout} $ROOT"
        self.program('usr/bin/acknowledge', acknowledge)
        self.dispatch('acknowledge')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        (self.root / 'locked').unlink(missing_ok=True)
        self.stop()
        until(lambda: not self._is_in_use())  # A last kick would write while the root is deleted.

    def add_unit(self, unit):
        charm = self.root / f'agents/unit-{unit.replace("/", "-")}/charm'
        charm.mkdir(parents=True)
        (charm / '.juju-charm').write_text('local:app-1\n')
        return charm

    def program(self, path, script):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix('.draft')
        draft.write_text(f'#!/bin/bash\nROOT={self.root}\n{script}\n')
        draft.chmod(0o755)
        draft.replace(path)

    def dispatch(self, script):
        self.program(self.charm / 'dispatch', f'echo $JUJU_DISPATCH_PATH >>$ROOT/ran\n{script}')

    def settings(self, **options):
        return Settings({'switch': to_spec(kicker.File(self.switch))}, **options)

    def start(self, **options):
        self.settings(**options).save(self.paths)
        self.exit_status = None
        self._daemon = Daemon(self.paths, self.charm)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        if self._thread:
            self._loop.call_soon_threadsafe(self._daemon.stop)
            self._thread.join(DEADLINE)
            assert not self._thread.is_alive(), 'the daemon did not stop'
            self._thread = None
            self._close_loop()

    def ask(self, request):
        return control.ask(self.paths, request, timeout=DEADLINE)

    def send(self, **operation):
        assert self.ask({'do': 'sync', 'letter': inbox.batch([operation])}) == {'refused': []}

    def report(self):
        return self.ask({'do': 'report'})

    @contextlib.contextmanager
    def dpkg_at_work(self):
        """In a process of its own, since the daemon would not see a lock of this one."""
        lock = self.root / 'var/lib/dpkg/lock-frontend'
        lock.parent.mkdir(parents=True, exist_ok=True)
        argv = [sys.executable, '-S', '-c', HOLD_LOCK, lock]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as dpkg:
            dpkg.stdout.readline()
            yield

    def lines(self, name):
        path = self.root / name
        return path.read_text().splitlines() if path.exists() else []

    def await_status(self, state):
        return until(lambda: (v := self.report()['verdict'])['state'] == state and v)

    def _is_in_use(self):
        for command in Path('/proc').glob('[0-9]*/cmdline'):
            with contextlib.suppress(OSError):
                if bytes(self.root / 'usr/bin/juju-exec') in command.read_bytes():
                    return True
        return False

    def _run(self):
        self.exit_status = self._loop.run_until_complete(self._daemon.run())

    def _close_loop(self):
        """End a kick's task too, as `asyncio.run` does."""
        if tasks := asyncio.all_tasks(self._loop):
            for task in tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()
        # asyncio leaves a connection open if it was accepted just as the server closed. A real
        # daemon's exit closes it. Here its client would wait until the next garbage collection.
        gc.collect()


def until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline, 'the condition did not come true in time'
        time.sleep(0.005)
    return result
