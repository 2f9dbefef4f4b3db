"""The two services of a machine, which both of its principals look after."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.chaos.shell import Shell

HOME = '/srv/chaos'
WEB = 'web.service'
STORE = 'snap.store.server.service'
NAMES = (WEB, STORE)

_LOG = f'{HOME}/services.log'


class Stop(NamedTuple):
    at: float
    by: str
    """The unit whose hook made it, or `operator`."""


class Services:
    def __init__(self, sh: Shell) -> None:
        self._sh = sh

    def install(self) -> None:
        for file in Path(__file__).with_name('files').iterdir():
            self._sh.write(f'{HOME}/{file.name}', file.read_text())
        self._sh('chmod +x $1/*; $1/install', HOME)

    def ask(self, verb: str, service: str) -> None:
        """Start, stop or restart a service as an operator would."""
        tool = 'snap' if service == STORE else 'systemctl'
        self._sh(f'{HOME}/on-purpose "$@"', tool, verb, service)

    @contextlib.contextmanager
    def booting(self) -> Iterator[None]:
        """Announce the starts that a boot brings."""
        announce = 'for name in "${@:3}"; do echo $name $2 restart; done >>$1'
        self._sh(announce, _LOG, 'asked', *NAMES)
        yield
        self._sh('systemctl is-system-running --wait || true')
        self._sh(announce, _LOG, 'done', *NAMES)

    def down(self) -> dict[str, str]:
        """Return systemd's state of each service that is not active."""
        states = self._sh('systemctl is-active "$@" || true', *NAMES).split()
        return {name: at for name, at in zip(NAMES, states, strict=True) if at != 'active'}

    def last_stop(self, service: str) -> Stop | None:
        """Return the last stop that the run or a real hook made."""
        fields = self._sh('cat $1/last-stop-$2 2>/dev/null || true', HOME, service).split()
        return Stop(float(fields[0]), fields[1]) if fields else None

    def log(self) -> list[str]:
        return self._sh('cat $1', _LOG).splitlines()
