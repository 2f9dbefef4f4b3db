#!/usr/bin/env python3
"""Sets its status from the library's readings alone, and never checks the workload itself.

A test steers it through the unit's folder under /srv: `watches` holds an expression for more
watches, `on/EVENT` holds code to run in that event's handler, and `on/init` holds code to run
before the library is reached. `notices-from` lists users, and with `note-file-events` the file's
events are noted.
"""

import contextlib
import time

import dispatch_log
import ops

import kicker

HOOKS = ('install', 'start', 'config_changed', 'upgrade_charm', 'stop', 'remove')


class Subject(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self._run('init')
        self.watches = {
            'file': kicker.File(dispatch_log.HOME / 'data/value', content=True),
            'service': kicker.Service(f'workload-{dispatch_log.HOME.name}'),
        }
        limit = float(_read('handler-timeout') or 300)
        self.kicker = kicker.Kicker(
            self, self.watches, handler_timeout=limit, notices_from=_read('notices-from').split()
        )
        self.extra = kicker.Kicker(self, self._extra_watches, key='extra', handler_timeout=limit)
        for source in (*(getattr(self.on, hook) for hook in HOOKS), self.kicker.on.changed):
            framework.observe(source, self._on_event)
        if _read('note-file-events'):
            framework.observe(self.kicker.on['file'].ready, self._on_file_ready)
            framework.observe(self.kicker.on['file'].transition, self._on_file_transition)
        framework.observe(self.kicker.on.timer, self._on_timer)
        framework.observe(self.kicker.on.notice, self._on_notice)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)
        framework.observe(framework.on.commit, self._on_commit)

    def status(self) -> ops.ActiveStatus:
        readings = {name: self.kicker[name] for name in self.watches}
        words = [f'{name}={_word(reading)}' for name, reading in readings.items()]
        for name in self._extra_watches():
            reading = readings[name] = self.extra[name]
            words.append(f'{name}={reading.state} ({reading.reason})')
        message = ' '.join(words)
        dispatch_log.write(
            status=message,
            health=self.kicker.health.reason,
            readings={name: [r.state, r.reason] for name, r in readings.items()},
        )
        return ops.ActiveStatus(message)

    def _extra_watches(self) -> dict[str, kicker.Watch]:
        return eval(_read('watches') or '{}', {'kicker': kicker})

    def _run(self, script: str, event: ops.EventBase | None = None) -> None:
        names = {
            'charm': self,
            'event': event,
            'kicker': kicker,
            'home': dispatch_log.HOME,
            'hook': dispatch_log.NAME,
        }
        exec(_read(f'on/{script}'), {**names, 'gate': _gate, 'note': dispatch_log.note})

    def _on_event(self, event: ops.EventBase) -> None:
        self._run(event.handle.kind.replace('_', '-'), event)

    def _on_file_ready(self, _: kicker.ReadyEvent) -> None:
        dispatch_log.note('ready file')

    def _on_file_transition(self, event: kicker.TransitionEvent) -> None:
        dispatch_log.note(f'transition {_word(event.previous)} {_word(event.reading)}')

    def _on_timer(self, event: kicker.TimerEvent) -> None:
        dispatch_log.note(f'timer {event.name} {event.data or ""}'.rstrip())

    def _on_notice(self, event: kicker.NoticeEvent) -> None:
        sender = '' if event.user == 'root' else f' from {event.user}'
        dispatch_log.note(f'notice {event.key} x{event.count} {dict(event.data)}{sender}')

    def _on_collect_status(self, event: ops.CollectStatusEvent) -> None:
        event.add_status(self.status())

    def _on_commit(self, _: ops.CommitEvent) -> None:
        dispatch_log.write(ended=time.time(), nonce=self.config['nonce'])


def _word(reading: kicker.Reading) -> str:
    if reading.state == 'unknown':
        return f'unknown ({reading.reason})'
    return reading.data.get('sha256', '')[:8] or reading.state


def _gate(name: str) -> None:
    """Block for as long as the test keeps this gate closed."""
    dispatch_log.note(f'at {name}')
    while (dispatch_log.HOME / f'closed-{name}').exists():
        time.sleep(0.05)


def _read(name: str) -> str:
    with contextlib.suppress(FileNotFoundError):
        return (dispatch_log.HOME / name).read_text()
    return ''


if __name__ == '__main__':
    ops.main(Subject)
