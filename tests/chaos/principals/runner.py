"""Runs bursts beside two principals on one machine: one heals, and the other only reports."""

from __future__ import annotations

import contextlib
import itertools

import jubilant

from tests.chaos.runner import BurstRunner
from tests.chaos.shell import Shell, ShellError

from . import evidence
from .services import NAMES, Services
from .units import Pair


class PrincipalRunner(BurstRunner[Pair]):
    def __init__(self, juju: jubilant.Juju, machine: str, sh: Shell, mode: str | None) -> None:
        pairs = [
            Pair(juju, f'healer{machine}', machine, sh, heals=True),
            Pair(juju, f'reporter{machine}', machine, sh, heals=False),
        ]
        super().__init__(pairs, itertools.cycle(pairs))
        self._services = Services(sh)
        self._config = {'mode': mode} if mode else {}
        self._known_harm: set[str] = set()

    def deploy(self) -> None:
        self._services.install()
        for pair in self._units:
            pair.deploy(self._config)
        self._await_recovery()

    def figures(self) -> list[str]:
        """Describe each principal's kicks, which shows that the checks had something to check."""
        lines = []
        for pair in self._units:
            hooks, kicks = pair.hooks(), pair.hooks('kick')
            calls = [kick.records['calling'] for kick in kicks if 'calling' in kick.records]
            share = sum(kick.length for kick in kicks) / (hooks[-1].last_seen - hooks[0].began)
            worst = max((each for _, each in evidence.lock_shares(kicks)), default=0)
            lines.append(
                f'{pair.principal}: {len(kicks)} kicks, {len(calls)} tried to restart, '
                f'in {len(set(calls))} ways; {share:.1%} of the lock, at worst {worst:.1%}'
            )
        return lines

    def _new_harm(self, *, has_recovered: bool) -> list[str]:
        found = list(evidence.unasked_changes(self._services.log()))
        for pair in self._units:
            kicks = pair.hooks('kick')
            in_kicks = *evidence.calls_that_returned(kicks), *evidence.early_kicks(kicks)
            found += [f'{pair.principal}: {each}' for each in in_kicks]
        harm = [each for each in found if each not in self._known_harm]
        self._known_harm.update(harm)
        # Recovery rules this out, and a later look could fall within a recheck.
        for pair in () if has_recovered else self._units:
            if 'restarting' in (status := pair.principal_status()):
                harm.append(f'{pair.principal} was left as {status!r}')
        return harm

    def _repair(self) -> None:
        for pair in self._units:
            pair.sh('systemctl restart $1', pair.service)
        for service in NAMES:
            with contextlib.suppress(ShellError):
                self._services.ask('restart', service)
