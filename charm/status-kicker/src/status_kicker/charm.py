"""Passes the options to the library, and sets the status from its delivery."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import cast

import ops

import kicker
from kicker.subordinate import MAX_WATCHES, PrincipalKicker, one_line, parse_duration

from .config import DEFAULTS, Config, ConfigError, parse_mode
from .presets import KubernetesPreset


class StatusKicker(ops.CharmBase):
    _stored = ops.StoredState()

    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self._stored.set_default(good_options={})
        self._migrate_stored_options()
        self._refused_stored_watches = False
        self._kicker = PrincipalKicker(
            self,
            self._watches,
            mode=lambda: self._config.mode,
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
        framework.observe(self.on['pause'].action, self._on_pause_action)
        framework.observe(self.on['resume'].action, self._on_resume_action)

    def _migrate_stored_options(self) -> None:
        """Move what release 0.2 stored. ops has no way to delete a key."""
        if old := getattr(self._stored, 'last_good', None):
            self._stored.good_options = dict(self._good_options or old)
            self._stored.last_good = None

    @property
    def _good_options(self) -> Mapping[str, object]:
        return cast('Mapping[str, object]', self._stored.good_options)

    @functools.cached_property
    def _checked(self) -> tuple[Config, ConfigError | None]:
        """The options in force, and what is wrong with the newest ones."""
        options = {name: self.config.get(name, default) for name, default in DEFAULTS.items()}
        try:
            config = Config.parse(options)
        except ConfigError as error:
            config = self._fallback_config()
            with contextlib.suppress(ConfigError):  # A mistake elsewhere must not keep it unsafe.
                config = dataclasses.replace(config, mode=parse_mode(str(options['mode'])))
            return config, error
        self._stored.good_options = options
        return config, None

    def _fallback_config(self) -> Config:
        """The last options that were good, or nothing to watch if there never were any."""
        if not self._good_options:
            return dataclasses.replace(Config.parse(DEFAULTS), workload=None)
        options = {**DEFAULTS, **self._good_options}
        try:
            return Config.parse(options)
        except ConfigError:  # After a refresh, the stored watches may be the very ones refused.
            self._refused_stored_watches = True
            return Config.parse({**options, 'watches': ''})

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
        if error and self._refused_stored_watches:
            return 'blocked', f'{error}; none of them runs'
        if error:
            return 'blocked', f'{error}{"; the last good watches still run" if names else ""}'
        if not (health := self._kicker.health):
            return 'waiting', _for_actions(health.reason)
        delivery = self._kicker.delivery
        if delivery.state == 'unknown':
            return 'waiting', f'no kick has reached {principal} yet'
        if delivery.data.get('cause') == 'held':
            return 'waiting', f'kicks of {principal} are held: {delivery.reason}'
        if not delivery:
            is_logged = delivery.data.get('cause') == 'handler-failing'
            hint = '; see juju debug-log' if is_logged else ''
            return 'blocked', f'cannot kick {principal}: {delivery.reason}{hint}'
        readiness = self._kicker.readiness
        problems = _problems(readiness)
        if refused := delivery.data.get('refused'):
            problems.append(f'the charm wants to {refused}')
        if config.strict and (problems or not readiness):
            return 'waiting', '; '.join(problems) or 'the watches have not been read yet'
        caveat = f' ({delivery.reason})' if delivery.reason else ''
        caveat += '' if names else ' (watching nothing)'
        kicking = f'kicking {principal}{caveat} {_triggers(config, names)}'
        if config.mode == 'report':
            kicking = f'only reporting on {", ".join(names) or "nothing"}'
        return 'active', '; '.join([one_line(kicking, 100) if problems else kicking, *problems])

    def _on_status_action(self, event: ops.ActionEvent) -> None:
        done = self._kicker.run_command('status')
        if done.stdout:  # Its exit status describes delivery, and is no failure of the action.
            event.set_results({'status': done.stdout})
        else:
            event.fail(one_line(done.stderr))

    def _on_kick_action(self, event: ops.ActionEvent) -> None:
        if self._config.mode == 'report':
            event.fail('cannot kick while mode is "report"; set it to "kick" first')
        else:
            self._run(event, 'kick')

    def _on_pause_action(self, event: ops.ActionEvent) -> None:
        text = str(event.params.get('duration', '')).strip()
        try:
            length = [f'--for={parse_duration(text):f}'] if text else []
        except ValueError as error:
            event.fail(one_line(str(error)))
        else:
            self._run(event, 'pause', *length)

    def _on_resume_action(self, event: ops.ActionEvent) -> None:
        self._run(event, 'resume')

    def _run(self, event: ops.ActionEvent, *arguments: str) -> None:
        done = self._kicker.run_command(*arguments)
        if done.returncode:
            event.fail(_for_actions(one_line(done.stderr)))
        else:
            event.set_results({'result': _for_actions(done.stdout.strip())})


def _for_actions(text: str) -> str:
    return text.replace('"kicker resume"', 'the resume action').replace('--for', 'duration')


def _triggers(config: Config, names: list[str]) -> str:
    triggers = [f'every {config.every:g} s'] if config.every else []
    triggers += ['while it is not active'] if config.recheck else []
    triggers += [f'on a change of {", ".join(names)}'] if names else []
    return '; '.join(triggers)


def _problems(readiness: kicker.Reading) -> list[str]:
    problems = [f'not ready: {readiness.reason}'] if readiness.state == 'not-ready' else []
    if restarted := readiness.data.get('backed-off'):
        problems.insert(
            0, f'backing off: kicks keep restarting {one_line(", ".join(restarted), 80)}'
        )
    return problems
