"""Passes the options to the library, and sets the status from what it reports."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import cast

import ops

import kicker
from kicker.subordinate import MAX_WATCHES, PrincipalKicker, one_line, parse_duration

from . import status
from .config import DEFAULTS, Config, ConfigError, parse_mode
from .presets import KubernetesPreset
from .principal_charm import PrincipalCharm

# A result is one argument of `action-set`, and Linux allows 128 KiB for that.
_MAX_RESULT = 100_000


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
            also=lambda: self._config.also,
            active_message=self._active_message,
        )
        kicker.cos.CosAgent(self)
        self._kubernetes = KubernetesPreset(self, lambda: self._config.presets)
        self._principal_charm = PrincipalCharm(self, self._kicker.principal)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)
        framework.observe(self.on['status'].action, self._on_status_action)
        framework.observe(self.on['kick'].action, self._on_kick_action)
        framework.observe(self.on['pause'].action, self._on_pause_action)
        framework.observe(self.on['resume'].action, self._on_resume_action)
        framework.observe(self.on['forget'].action, self._on_forget_action)
        framework.observe(self.on['history'].action, self._on_history_action)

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
        workload = self._config.workload
        found = {'workload': self._principal_charm.included_in(workload)} if workload else {}
        room = MAX_WATCHES - len(found) - len(self._config.given)
        return {**found, **self._kubernetes.watches(room), **self._config.given}

    def _active_message(self) -> str | None:
        """The daemon may set the status, unless that is to stay active or show a bad option."""
        config, error = self._checked
        may_block = config.strict and not self._kubernetes.awaits_cluster
        return self._purpose() if may_block and not error else None

    def _purpose(self) -> str:
        return status.purpose(self._config, self._kicker.principal, list(self._watches()))

    def _on_collect_status(self, event: ops.CollectStatusEvent) -> None:
        kind, message = self._status()
        event.add_status(ops.StatusBase.from_name(kind, one_line(message)))

    def _status(self) -> tuple[str, str]:
        config, error = self._checked
        if error and self._refused_stored_watches:
            return 'blocked', f'{error}; none of them runs'
        if error:
            rest = '; the last good watches still run' if self._watches() else ''
            return 'blocked', f'{error}{rest}'
        if not (health := self._kicker.health):
            return 'waiting', _for_actions(health.reason)
        verdict = self._kicker.verdict
        if config.strict and verdict.state == 'not-ready' and self._kubernetes.awaits_cluster:
            return 'waiting', f'this node is in no cluster: {verdict.reason}'
        return status.of_workload(self._kicker, config, self._purpose())

    def _on_status_action(self, event: ops.ActionEvent) -> None:
        self._show(event, 'status')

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

    def _on_forget_action(self, event: ops.ActionEvent) -> None:
        self._run(event, 'forget', '--', str(event.params['name']).strip())

    def _on_history_action(self, event: ops.ActionEvent) -> None:
        self._show(event, 'history', f'--count={event.params.get("count", 20)}')

    def _show(self, event: ops.ActionEvent, command: str, *options: str) -> None:
        done = self._kicker.run_command(command, *options)
        if done.stdout:  # Its exit status describes the daemon, and is no failure of the action.
            event.set_results({command: _fitted(done.stdout + done.stderr, command)})
        else:
            event.fail(one_line(done.stderr))

    def _run(self, event: ops.ActionEvent, *arguments: str) -> None:
        done = self._kicker.run_command(*arguments)
        if done.returncode:
            event.fail(_for_actions(one_line(done.stderr)))
        else:
            event.set_results({'result': _for_actions(done.stdout.strip())})


def _for_actions(text: str) -> str:
    return text.replace('"kicker resume"', 'the resume action').replace('--for', 'duration')


def _fitted(text: str, command: str) -> str:
    """Keep the top of a status, and the latest of a history."""
    if len(data := text.encode()) <= _MAX_RESULT:
        return text
    kept = data[-_MAX_RESULT:] if command == 'history' else data[:_MAX_RESULT]
    rest = f'run "kicker {command}" on the machine for the rest'
    return f'This is cut short: {rest}.\n{kept.decode(errors="ignore")}'
