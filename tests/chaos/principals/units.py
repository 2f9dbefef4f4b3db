"""A unit of the chaos-principal charm, and the status-kicker beside it."""

from __future__ import annotations

import functools
import itertools
import re
from pathlib import Path

import jubilant

from tests.chaos.kicker_unit import KickerUnit
from tests.chaos.shell import Shell
from tests.testbed.packing import pack

from .evidence import Hook, is_fault, read_hooks
from .services import NAMES, Services

_PROBLEM = re.compile(r'([\w.]+\.service) (has failed|keeps restarting|is not running|is \w+ing)')
_PHRASES = {'failed': 'has failed', 'inactive': 'is not running'}


@functools.cache
def charms() -> tuple[Path, Path]:
    return pack('tests/charms/chaos-principal'), pack('charm/status-kicker')


class Pair(KickerUnit):
    """The names that it inherits are status-kicker's, so that the library's faults hit that."""

    def __init__(
        self, juju: jubilant.Juju, principal: str, machine: str, sh: Shell, *, heals: bool
    ) -> None:
        super().__init__(juju, f'{principal}-kicker', machine, sh)
        self.principal, self.heals = principal, heals
        self.home = f'/srv/{principal}-0'
        self.services = Services(sh)
        self._nonces = itertools.count(1)

    def deploy(self, config: dict[str, str]) -> None:
        self.sh.write(f'{self.home}/kicker', self.service)
        self.sh('cd $1; touch hooks.log $2', self.home, 'heals' if self.heals else '')
        principal_charm, status_kicker = charms()
        self.juju.deploy(principal_charm, self.principal, to=self.machine)
        self.juju.deploy(status_kicker, self.app, config=config)
        self.juju.integrate(self.principal, self.app)

    def ask_for_hook(self) -> None:
        """Have Juju run the principal's config-changed when it can."""
        self.juju.config(self.principal, {'nonce': next(self._nonces)})

    def hooks(self, name: str | None = None) -> list[Hook]:
        """Return the principal's hooks and kicks."""
        lines = self.sh('cat $1/hooks.log', self.home).splitlines()
        return [hook for hook in read_hooks(lines) if name in (None, hook.name)]

    def principal_status(self) -> str:
        return self._statuses()[0]

    def has_correct_status(self) -> bool:
        (principal, own), down = self._statuses(), self.services.down()
        truth = f'blocked: down: {" ".join(down)}' if down else 'active: all up'
        # The guard ends a healer's hook before it reports, and its status stays as it was.
        is_ended = self.heals and bool(down)
        return (
            self._names_the_faults(own, down)
            and ('the charm wants to' in own) == is_ended
            and 'backing off' not in own
            and ('restarting' not in principal if is_ended else principal == truth)
        )

    def is_idle(self) -> bool:
        """Say whether Juju and the daemon have nothing left to do, apart from later rechecks."""
        units = self._juju_units()
        is_juju_idle = bool(units) and all(each.juju_status.current == 'idle' for each in units)
        return is_juju_idle and self.summary().startswith('up to date')

    def diagnostics(self) -> str:
        principal, own = self._statuses()
        return '\n'.join(
            [
                f'down:     {self.services.down()}',
                f'stops:    {[self.services.last_stop(name) for name in NAMES]}',
                f'{self.principal}/0: {principal}',
                f'{self.name}: {own}',
                f'daemon:   {self.summary()}',
                *self.services.log()[-20:],
                *map(repr, self.hooks()[-12:]),
                *self.journal('short-unix').splitlines()[-40:],
            ]
        )

    def _names_the_faults(self, own: str, down: dict[str, str]) -> bool:
        """status-kicker is blocked for each service that a fault took down, and for no other."""
        # An active message may also name what a charm has stopped.
        named = dict(_PROBLEM.findall(own)) if own.startswith('blocked: ') else {}
        hooks = read_hooks(self.sh('cat /srv/*/hooks.log').splitlines()) if down else []
        expected = {}
        for name, state in down.items():
            verdict = is_fault(state, self.services.last_stop(name), hooks)
            if verdict or (verdict is None and name in named):
                expected[name] = _PHRASES.get(state)
        return named == expected and own.startswith('blocked: ' if expected else 'active: ')

    def _juju_units(self) -> list[jubilant.statustypes.UnitStatus]:
        """Return the principal and status-kicker, once both are there."""
        principal = self.juju.status().apps[self.principal].units.get(f'{self.principal}/0')
        own = principal and principal.subordinates.get(self.name)
        return [principal, own] if principal and own else []

    def _statuses(self) -> list[str]:
        statuses = [unit.workload_status for unit in self._juju_units()]
        return [f'{each.current}: {each.message}' for each in statuses] or ['', '']
