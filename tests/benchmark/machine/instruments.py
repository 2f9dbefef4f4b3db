"""Makes changes and takes measurements on a machine: a call per line of JSON, and its answer.

It stays running, so that nothing has to start up while something is being timed. All times are by
the wall clock, which the machines share with the controller.
"""

import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

# Only what is about to fail waits this long.
TIMEOUT = 60.0


class Instruments:
    def __init__(self) -> None:
        self._stamps = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._stamps.bind('\0kicker-bench')
        self._silent_server = socket.socket()
        self._clients: list[socket.socket] = []

    def sh(self, script: str) -> str:
        return subprocess.check_output(['sh', '-ec', script], text=True, stdin=subprocess.DEVNULL)

    def write(self, path: str, text: str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)

    def listen_without_answering(self) -> int:
        """Return a port at which every request hangs."""
        self._silent_server.bind(('127.0.0.1', 0))
        self._silent_server.listen()
        return self._silent_server.getsockname()[1]

    def connect(self, port: int, count: int, request: str = '') -> float:
        """Open connections that stay until `disconnect`. Return the time just before the last."""
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        began = time.time()
        for _ in range(count):
            began = time.time()
            self._clients.append(socket.create_connection(('127.0.0.1', port), TIMEOUT))
            self._clients[-1].sendall(request.encode())
        return began

    def disconnect(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def set_file(self, path: str, on: bool) -> float:
        changed = time.time()
        (os.mknod if on else os.unlink)(path)
        return changed

    def flip_file(self, path: str, on: bool, unit: str) -> tuple[float, float]:
        """Return when it changed, and when the kick for that started."""
        self._forget_stamps()
        return self.set_file(path, on), self._await_kick(unit)

    def flip_service(self, service: str, on: bool, unit: str) -> tuple[float, float]:
        """As `flip_file`. The time of the change is systemd's own record of it."""
        self._forget_stamps()
        subprocess.run(['systemctl', 'start' if on else 'stop', service], check=True)
        started = self._await_kick(unit)
        changed = _show(service, f'Active{"Enter" if on else "Exit"}TimestampMonotonic') / 1e6
        if not changed:
            raise LookupError(f'systemd has forgotten when {service} changed')
        return changed + time.time() - time.monotonic(), started

    def kill_server(self, service: str, unit: str) -> tuple[float, float]:
        """Kill a server and its workers. Return when, and when the kick for that started."""
        if not (pid := _show(service, 'MainPID')):
            raise LookupError(f'{service} is not running')
        group = os.getpgid(pid)
        self._forget_stamps()
        killed = time.time()
        os.killpg(group, signal.SIGKILL)
        return killed, self._await_kick(unit)

    def start_server(self, service: str, port: int, unit: str) -> tuple[float, float]:
        """Return when a web server last failed to answer, and when the kick started.

        Its first good answer was possible no earlier, so the difference is never too short.
        """
        self._forget_stamps()
        failed = began = time.time()
        with subprocess.Popen(['systemctl', 'start', service]):
            while (asked := time.time()) and not _answers(port):
                if asked > began + TIMEOUT:
                    raise TimeoutError(f'{service} did not answer within {TIMEOUT:g} s')
                failed = asked
                time.sleep(0.002)
        return failed, self._await_kick(unit)

    def run(self, unit: str, script: str) -> tuple[float, str]:
        """Return how long a command took in a unit's hook context, and what it printed."""
        began = time.time()
        output = subprocess.check_output(['juju-exec', '-u', unit, script], text=True)
        return time.time() - began, output

    def set_timer(self, unit: str, script: str) -> tuple[float, float]:
        """Run a script that prints when its timer is due. Return that, and when it kicked."""
        self._forget_stamps()
        due = float(self.run(unit, script)[1])
        self._await_kick(unit)  # The script's own.
        return due, self._await_kick(unit)

    def flap(self, path: str, times: int, seconds: float) -> float:
        """Change a file at an even pace, and return when it last changed."""
        began = changed = time.time()
        for number in range(times):
            time.sleep(max(0.0, began + seconds * number / times - time.time()))
            changed = self.set_file(path, not os.path.exists(path))
        return changed

    def churn(self, unit: str, folder: str, watches: int, changes: int) -> int:
        """Move a folder of watched files away and back. Return the changes that the daemon saw."""
        first = seen = _generation(unit)
        while seen - first < changes:
            for move in ((folder, f'{folder}.away'), (f'{folder}.away', folder)):
                os.rename(*move)
                wanted, deadline = seen + watches, time.monotonic() + TIMEOUT
                while seen < wanted:
                    if time.monotonic() > deadline:
                        raise TimeoutError(f'the daemon of {unit} missed {wanted - seen} changes')
                    time.sleep(0.03)
                    seen = _generation(unit)
        return seen - first

    def usage(self, service: str) -> dict[str, Any]:
        """Return what a service's process holds, and has used so far."""
        pid = _show(service, 'MainPID')
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
        status = _fields(f'/proc/{pid}/status')
        folders = [Path(top, service.removeprefix('kicker-')) for top in _KICKER_FOLDERS]
        return {
            'at': time.time(),
            'pid': pid,
            'cpu': time.clock_gettime(clock.value),
            'mib': int(status['VmRSS'].split()[0]) / 1024,
            'threads': int(status['Threads']),
            'descriptors': len(os.listdir(f'/proc/{pid}/fd')),
            'journal': self.sh(f'journalctl --quiet --output=cat --unit={service}').count('\n'),
            'files': {str(p): p.stat().st_mtime_ns for top in folders for p in top.rglob('*')},
        }

    def _forget_stamps(self) -> None:
        while select.select([self._stamps], [], [], 0)[0]:
            self._stamps.recv(256)

    def _await_kick(self, unit: str) -> float:
        """Wait for a kick to start and to end. Return when it started."""
        while select.select([self._stamps], [], [], TIMEOUT)[0]:
            kicked, pid, started = self._stamps.recv(256).decode().split()
            if kicked == unit:
                with contextlib.suppress(ProcessLookupError):
                    client = os.pidfd_open(int(pid))
                    select.select([client], [], [], TIMEOUT)
                    os.close(client)
                return float(started)
        raise TimeoutError(f'no kick of {unit} started within {TIMEOUT:g} s')


_KICKER_FOLDERS = ('/var/lib/kicker', '/run/kicker')


def _show(service: str, number: str) -> int:
    return int(subprocess.check_output(['systemctl', 'show', '-P', number, service]))


def _answers(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(('127.0.0.1', port), 1) as server:
        server.sendall(b'GET / HTTP/1.0\r\n\r\n')
        return server.recv(4096).startswith(b'HTTP/1.1 200')
    return False


def _fields(path: str) -> dict[str, str]:
    return dict(line.split(':', 1) for line in Path(path).read_text().splitlines())


def _generation(unit: str) -> int:
    """Ask the control socket, since starting the `kicker` command would be most of the work."""
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(f'/run/kicker/{unit.replace("/", "-")}/control.socket')
        control.sendall(b'{"format": 1, "do": "snapshot"}\n')
        return json.loads(control.makefile().readline())['generation']


if __name__ == '__main__':
    instruments = Instruments()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(instruments, name)(*arguments)), flush=True)
