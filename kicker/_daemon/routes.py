"""The units that a daemon can kick: its own, and the principal of a subordinate."""

from __future__ import annotations

import math
import random
import shlex
import sys
import time
from collections.abc import Callable, Hashable
from pathlib import Path

from .. import _files, _phase
from .._clock import uptime
from .._delivery.ledger import Ledger
from .._paths import Paths
from .._protocol.kick_output import HOOK_ERROR
from .._tasks import Tasks, within
from .._text import one_line
from . import child, juju_exec
from .juju_exec import JujuExecKick

_SCRIPTS = Path(__file__).resolve().with_name('shell')

# Asking an agent starts a large program, so a long hook error is polled slowly.
FIRST_ASK_PERIOD = 0.25
MAX_ASK_PERIOD = 5.0
# Nothing else on the machine shows `juju resolved --no-retry`.
_MAX_HOLD_PERIOD = 2.0
_ASK_TIMEOUT = 6.0  # Above the script's own limit.
NOT_STARTED = 'the unit has not started'  # As the script says it.


class JujuRoute:
    _shell_files: tuple[str, ...]
    has_own_events: bool
    """Whether a kick does more than run `update-status`."""
    mode: str

    def __init__(
        self, paths: Paths, unit: str, charm_folder: Path, wake: Callable[[], None]
    ) -> None:
        self._paths = paths
        self.unit = unit
        self._charm_folder = charm_folder
        self._wake = wake
        self._tasks = Tasks()  # They outlive a kick that the courier abandons.
        self._agent_name = f'unit-{Paths(unit).slug}'
        self._introspect = paths.root / 'usr/bin/juju-introspect'
        self._agent_socket = charm_folder.parent / 'run.socket'
        self._charm_url_file = charm_folder / '.juju-charm'
        self._functions = _shell('kick.sh', *self._shell_files)
        self._kick: JujuExecKick | None = None
        self._hold_reason: str | None = None
        self._ask_at = self._ask_period = 0.0

    def hold(self) -> str | None:
        if self._hold_reason and uptime() >= self._ask_at:
            self._ask_at = math.inf  # Until this answer is in.
            self._tasks.spawn(self._renew_hold())
        return self._hold_reason

    def was_held(self, reason: str) -> None:
        """Poll juju-introspect until the unit can run hooks.

        Polling with kicks would take the machine lock, and hide a hook error in `juju status`.
        """
        self._hold_reason = reason
        self._ask_at, self._ask_period = 0.0, FIRST_ASK_PERIOD

    def end_hold(self) -> None:
        """Let a kick go, whose shell asks again under the machine lock."""
        self._hold_reason = None

    async def ask_agent(self) -> str | None:
        """Say why the unit can take no kick now, if that can be known."""
        try:
            shell = child.start(['/bin/bash', '-c', self._script('hold_reason 2>/dev/null')])
            return one_line(await within(_ASK_TIMEOUT, child.finish(shell))) or None
        except OSError:  # A timeout is one too. The kick's shell asks again.
            return None

    def agent(self) -> Hashable | None:
        return _files.identity(self._agent_socket)

    def charm(self) -> Hashable:
        """A kick that waits must not run in a mode that no longer holds."""
        return _files.identity(self._charm_url_file), self.mode

    def send(self, handler_timeout: float) -> JujuExecKick:
        kick = self._kick = JujuExecKick(self._paths, self._tasks, self._wake)
        limit = math.ceil(handler_timeout)
        kick.launch(
            self.unit, self._script('kick', ticket=kick.ticket, limit=limit, mode=self.mode)
        )
        return kick

    @property
    def lock_time(self) -> float:
        """For how long the last kick held the machine lock."""
        return self._kick.lock_time if self._kick else 0.0

    async def _renew_hold(self) -> None:
        reason = await self.ask_agent()
        self._hold_reason = self._hold_reason and reason  # It may have ended meanwhile.
        self._ask_period = min(_MAX_HOLD_PERIOD, self._ask_period * 1.5)
        self._ask_at = uptime() + self._ask_period
        self._wake()

    def _script(self, call: str, **variables: object) -> str:
        variables.update(introspect=self._introspect, agent=self._agent_name)
        assignments = (f'{name}={shlex.quote(str(value))}' for name, value in variables.items())
        return '\n'.join([*assignments, self._functions, call])


class OwnRoute(JujuRoute):
    """To the charm that installed this daemon."""

    _shell_files = ('kick_library.sh',)
    has_own_events = True
    mode = 'library'

    def hold(self) -> str | None:
        return self._phase_hold() or super().hold()

    def was_held(self, reason: str) -> None:
        if reason == HOOK_ERROR:  # The agent knows nothing of the other reasons.
            super().was_held(reason)

    def _phase_hold(self) -> str | None:
        return _phase.hold(self._charm_folder)


class StatusRoute(OwnRoute):
    """For a command that only sets the unit's status. It has a ledger of its own."""

    mode = 'report'

    def __init__(self, paths: Paths, charm_folder: Path, wake: Callable[[], None]) -> None:
        super().__init__(paths, paths.unit, charm_folder, wake)
        self.ledger = Ledger(uptime, random.Random())
        self.ledger.acknowledge(self.ledger.generation, {})  # Nothing is owed at first.

    def _script(self, call: str, **variables: object) -> str:
        return super()._script(call, generation=self.ledger.generation, **variables)


class PrincipalRoute(JujuRoute):
    """To the `update-status` hook of a charm that cannot read the ledger or acknowledge.

    The kick's shell acknowledges for it, with the generation at which the kick was sent.
    """

    _shell_files = ('kick_principal.sh',)
    has_own_events = False
    mode = 'kick'

    def __init__(
        self, paths: Paths, unit: str, agents: Path, wake: Callable[[], None], ledger: Ledger
    ) -> None:
        self.agent_folder = agents / f'unit-{Paths(unit).slug}'
        super().__init__(paths, unit, self.agent_folder / 'charm', wake)
        self._ledger = ledger
        self._before_asking: Hashable = None
        self._after_asking: Hashable = None
        self._is_asking = False

    def hold(self) -> str | None:
        return 'the charm is being unpacked' if self._is_unpacking() else super().hold()

    def lacks_hook(self) -> bool:
        hooks = (self._charm_folder / name for name in ('dispatch', 'hooks/update-status'))
        return not any(map(Path.exists, hooks)) and not self._is_unpacking()

    def activity(self) -> Hashable:
        """Return a value that changes whenever the unit runs something, and so makes a socket.

        `ask_status` does not count.
        """
        now = _files.identity(self.agent_folder)
        return self._before_asking if self._is_asking or now == self._after_asking else now

    async def ask_status(self) -> str | None:
        self._before_asking, self._is_asking = self.activity(), True
        try:
            return await juju_exec.status_of(self._paths, self.unit)
        finally:
            self._after_asking, self._is_asking = _files.identity(self.agent_folder), False

    def _is_unpacking(self) -> bool:
        return _phase.is_unpacking(self._charm_folder) or not self._charm_url_file.exists()

    def _script(self, call: str, **variables: object) -> str:
        causes = self._ledger.causes(self._ledger.generation)
        age = uptime() - min(causes.values(), default=uptime())
        causes.pop('leader work', None)
        return super()._script(
            call,
            python=sys.executable,
            scripts=_SCRIPTS,
            generation=self._ledger.generation,
            causes=one_line(', '.join(sorted(causes)) or 'a request'),
            changed_at=round((time.time() - age) * 1e6),
            **variables,
        )


def _shell(*names: str) -> str:
    """Join shell files without their comments, since the text is one word of a command line."""
    texts = ((_SCRIPTS / name).read_text() for name in names)
    lines = (line.strip() for text in texts for line in text.splitlines())
    return '\n'.join(line for line in lines if line and not line.startswith('#'))
