"""Passes the options to the library, and sets the status from its delivery."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import cast

import ops

import kicker
from kicker.subordinate import MAX_WATCHES, PrincipalKicker, one_line

from .config import DEFAULTS, Config, ConfigError
from .presets import KubernetesPreset


class StatusKicker(ops.CharmBase):
    _stored = ops.StoredState()

    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        # Not `last_good`: after a rollback, earlier releases would fail on new values in it.
        self._stored.set_default(good_options={})
        self._kicker = PrincipalKicker(
            self,
            self._watches,
            recheck=lambda: self._config.recheck,
            every=lambda: self._config.every,
            hook_timeout=lambda: self._config.hook_timeout,
            readiness=True,
        )
        kicker.cos.CosAgent(self)
        self._kubernetes = KubernetesPreset(self, lambda: self._config.presets)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)
        framework.observe(self.on['status'].action, self._on_status_action)
        framework.observe(self.on['kick'].action, self._on_kick_action)

    @functools.cached_property
    def _checked(self) -> tuple[Config, ConfigError | None]:
        """The options in force, and what is wrong with the newest ones."""
        options = {name: self.config.get(name, default) for name, default in DEFAULTS.items()}
        try:
            config = Config.parse(options)
        except ConfigError as error:
            stored = self._stored.good_options or getattr(self._stored, 'last_good', {})
            config = Config.parse({**DEFAULTS, **cast('Mapping[str, object]', stored)})
            return config if stored else dataclasses.replace(config, workload=None), error
        self._stored.good_options = options
        return config, None

    @property
    def _config(self) -> Config:
        return self._checked[0]

    def _watches(self) -> dict[str, kicker.Watch]:
        found = {'workload': workload} if (workload := self._config.workload) else {}
        room = MAX_WATCHES - len(found) - len(self._config.given)
        return {**found, **self._kubernetes.watches(room), **self._config.given}

    def _on_collect_status(self, event: ops.CollectStatusEvent) -> None:
        kind, message = self._status()
        event.add_status(ops.StatusBase.from_name(kind, one_line(message)))

    def _status(self) -> tuple[str, str]:
        config, error = self._checked
        names, principal = list(self._watches()), self._kicker.principal
        if error:
            return 'blocked', f'{error}{"; the last good watches still run" if names else ""}'
        if not (health := self._kicker.health):
            return 'waiting', health.reason
        delivery = self._kicker.delivery
        if delivery.state == 'unknown':
            return 'waiting', f'no kick has reached {principal} yet'
        if delivery.data.get('cause') == 'held':
            return 'waiting', f'kicks of {principal} are held: {delivery.reason}'
        if not delivery:
            return 'blocked', f'cannot kick {principal}: {delivery.reason}'
        readiness = self._kicker.readiness
        problems = _problems(readiness)
        if config.strict and (problems or not readiness):
            return 'waiting', '; '.join(problems) or 'the watches have not been read yet'
        caveat = f' ({delivery.reason})' if delivery.reason else ''
        caveat += '' if names else ' (watching nothing)'
        kicking = f'kicking {principal}{caveat} {_triggers(config, names)}'
        return 'active', '; '.join([one_line(kicking, 100) if problems else kicking, *problems])

    def _on_status_action(self, event: ops.ActionEvent) -> None:
        done = self._kicker.run_command('status')
        if done.stdout:  # Its exit status describes delivery, and is no failure of the action.
            event.set_results({'status': done.stdout})
        else:
            event.fail(one_line(done.stderr))

    def _on_kick_action(self, event: ops.ActionEvent) -> None:
        done = self._kicker.run_command('kick')
        if done.returncode:
            event.fail(one_line(done.stderr))
        else:
            event.set_results({'result': done.stdout.strip()})


def _triggers(config: Config, names: list[str]) -> str:
    triggers = [f'every {config.every:g} s'] if config.every else []
    triggers += ['while it is not active'] if config.recheck else []
    triggers += [f'on a change of {", ".join(names)}'] if names else []
    return '; '.join(triggers)


def _problems(readiness: kicker.Reading) -> list[str]:
    problems = [f'not ready: {readiness.reason}'] if readiness.state == 'not-ready' else []
    if flapping := readiness.data.get('backed-off'):
        verb = 'keeps' if len(flapping) == 1 else 'keep'
        problems.insert(0, f'backing off: {one_line(", ".join(flapping), 80)} {verb} changing')
    return problems
