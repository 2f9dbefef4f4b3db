"""Runs one program, so that every process that descends from it ends with it.

A process can leave its group, its session and, through PAM, its cgroup, but not its ancestors. So
each program runs under a subreaper, which inherits and kills whatever is left.

The connection brings three descriptors: a file with the request, standard error and, if it is
wanted, standard output. It takes back lines of JSON: `refused`, or `started` and then `error` or
`exit_code`. It closes when every process has ended. Shutting it down ends them early.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import pwd
import select
import signal
import socket
import sys
import warnings  # noqa: F401  # pyright: ignore  # execvpe imports it, maybe as another user.
from collections.abc import Callable, Generator
from pathlib import Path
from typing import IO, Any, NoReturn

from ... import _permits
from ..._hook_paths import HookPaths, split
from .. import memory_files

_CUSTOM_CHILD = os.path.join(os.path.dirname(os.path.abspath(__file__)), 'custom_child.py')
_PR_SET_CHILD_SUBREAPER = 36
# systemd sends SIGTERM when the service stops, and SIGABRT when its watchdog runs out.
_ENDING_SIGNALS = {signal.SIGTERM, signal.SIGABRT, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT}
_prctl = ctypes.CDLL(None).prctl


def fork(
    connection: socket.socket,
    inherited: dict[str, str],
    permits: Path | None,
    *,
    first: Callable[[], None],
) -> None:
    """Serve the connection in a new process, which calls `first`. No `permits` means any."""
    control = connection.fileno()
    with _errors_reported(control):
        if not os.fork():
            with _then_exit(), _errors_reported(control):
                first()
                _serve(connection, inherited, permits)


def _serve(connection: socket.socket, inherited: dict[str, str], permits: Path | None) -> None:
    control = connection.fileno()
    file, stderr, *stdout = socket.recv_fds(connection, 1, 3)[1]
    with open(file, 'rb') as stream:
        request = stream.read()
    if permits and not (permits / _permits.name_of(request)).exists():
        _report(control, refused=True)
        return
    connection.sendall(b'{"started": true}\n')  # It fails if the probe has given up.
    arguments = json.loads(request)
    # Opened here, since the daemon's own /dev is not the host's.
    with _stdin_for(arguments) as stdin, open(os.devnull, 'wb') as null:
        streams = [stdin.fileno(), *(stdout or [null.fileno()]), stderr]
        program = _custom_program() if 'function' in arguments else arguments
        _supervise(streams, {**program, 'inherited': inherited}, control)


def _stdin_for(arguments: dict[str, Any]) -> IO[bytes]:
    if 'function' not in arguments:
        return open(os.devnull, 'rb')
    path = [os.path.abspath(each) for each in (*sys.path, *HookPaths.from_environment().modules)]
    # Options may be secret, so they go neither in argv nor on a disk.
    return memory_files.file_holding(json.dumps({**arguments, 'path': path}).encode())


def _custom_program() -> dict[str, Any]:
    libraries = [*HookPaths.from_environment().libraries, *split('LD_LIBRARY_PATH')]
    env = {'LD_LIBRARY_PATH': os.pathsep.join(libraries)} if libraries else None
    return {'argv': [sys.executable, '-I', '-S', _CUSTOM_CHILD], 'env': env}


def _supervise(streams: list[int], arguments: dict[str, Any], control: int) -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in signal.SIGCHLD, *_ENDING_SIGNALS:
        signal.signal(number, lambda _number, _frame: None)
    program = os.fork()
    if not program:
        with _then_exit(), _errors_reported(control):
            os.set_inheritable(control, False)
            for target, stream in enumerate(streams):
                os.dup2(stream, target)
                os.close(stream)
            _become(**arguments)
    try:
        while select.select([signals, control], [], [])[0] == [signals]:
            if _ENDING_SIGNALS.intersection(os.read(signals, 4096)):
                return None
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == program:
                    return _report(control, exit_code=os.waitstatus_to_exitcode(ended[1]))
    finally:
        _end_descendants()


def _become(
    argv: list[str],
    inherited: dict[str, str],
    env: dict[str, str] | None,
    user: str | None = None,
    cwd: str | None = None,
) -> NoReturn:
    cwd = cwd or '/'
    os.setsid()
    os.umask(0o022)  # A shell's, and not the service's.
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    environment = inherited | _switch_to(user) if user else _own_account() | inherited
    try:
        os.chdir(cwd)
    except OSError as error:
        raise OSError(0, f'cannot enter {cwd}: {_cause(error)}') from None
    os.execvpe(argv[0], argv, environment | {'PWD': cwd} | (env or {}))


def _switch_to(user: str) -> dict[str, str]:
    try:
        account = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except KeyError:
        raise OSError(0, f'there is no user {user}') from None
    if account.pw_uid != os.getuid():
        try:
            os.initgroups(account.pw_name, account.pw_gid)
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)
        except PermissionError:
            raise OSError(0, f'only root can run it as {user}') from None
    return _variables_of(account)


def _own_account() -> dict[str, str]:
    try:
        return _variables_of(pwd.getpwuid(os.getuid()))
    except KeyError:
        return {}


def _variables_of(account: pwd.struct_passwd) -> dict[str, str]:
    name = account.pw_name
    return {'USER': name, 'LOGNAME': name, 'HOME': account.pw_dir, 'SHELL': account.pw_shell}


def _end_descendants() -> None:
    """Kill each generation as it is inherited. Only a child's number cannot have been reused."""
    with contextlib.suppress(ChildProcessError):  # None is left.
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            killed = [child for child in _children() if _kill(child)]
            if not killed:  # As when a user's command has run sudo.
                return
            for child in killed:
                os.waitpid(child, 0)


def _children() -> list[int]:
    children: list[int] = []
    for pid in filter(str.isdecimal, os.listdir('/proc')):
        with contextlib.suppress(OSError, IndexError), open(f'/proc/{pid}/stat', 'rb') as file:
            if int(file.read().rpartition(b')')[2].split()[1]) == os.getpid():
                children.append(int(pid))
    return children


def _kill(child: int) -> bool:
    try:
        os.kill(child, signal.SIGKILL)
    except PermissionError:
        return False
    return True


@contextlib.contextmanager
def _then_exit() -> Generator[None]:
    """A forked process must never return to its parent's loop."""
    try:
        yield
    finally:
        os._exit(127)


@contextlib.contextmanager
def _errors_reported(control: int) -> Generator[None]:
    try:
        yield
    except OSError as error:
        _report(control, error=_cause(error))


def _cause(error: OSError) -> str:
    text = error.strerror or 'unknown error'
    return text[0].lower() + text[1:]


def _report(control: int, **outcome: Any) -> None:
    with contextlib.suppress(OSError):  # Nobody waits for it any more.
        os.write(control, json.dumps(outcome).encode() + b'\n')
