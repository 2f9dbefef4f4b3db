"""Emits the events of a kick's snapshot: changes, then timers, then notices."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .._names import qualify, split
from .._protocol.settings import Settings
from .definitions import Registration, current_reading
from .timers import TimerChanges

if TYPE_CHECKING:
    from .._json import ReadingJson
    from .._protocol.messages import NoticeJson, Snapshot

logger = logging.getLogger(__name__)


def emit(
    snapshot: Snapshot,
    kickers: Mapping[str, Registration],
    timers: TimerChanges,
    stored: Callable[[], Settings],
) -> None:
    for kicker in kickers.values():
        _emit_changes(kicker, snapshot, stored)
    for qualified in snapshot['fired']:
        key, name = split(qualified)
        if key in kickers and not timers.withdrew(qualified):
            data = snapshot.get('timer_data', {}).get(qualified, {})
            kickers[key].on.timer.emit(name=name, data=data)
    for name, notice in snapshot['notices'].items():
        _emit_notice(kickers, name, notice, snapshot['generation'])


def _emit_changes(
    kicker: Registration, snapshot: Snapshot, stored: Callable[[], Settings]
) -> None:
    changed = [name for key, name in map(split, snapshot['changed']) if key == kicker.key]
    names = kicker.definitions.names
    changes: dict[str, ReadingJson] = {}
    for name in sorted(changed) if names is None else [n for n in names if n in changed]:
        qualified = qualify(kicker.key, name)
        if fields := current_reading(snapshot, qualified, kicker.definitions.fixed(name), stored):
            changes[name] = fields
            events = kicker.on[name]
            event = events.ready if fields['state'] == 'ready' else events.not_ready
            payload = {
                'name': name,
                'reading': fields,
                'previous': snapshot.get('previous', {}).get(qualified),
                'last_ready': snapshot.get('last_ready', {}).get(qualified),
            }
            event.emit(**payload)
            if qualified in snapshot.get('transitions', ()):
                events.transition.emit(**payload)
    # A new daemon cannot name a watch that a callable has dropped, and it may have been the last.
    if changed or (names is None and snapshot['in_doubt']):
        kicker.on.changed.emit(changes=changes)


def log_changes(snapshot: Snapshot, now: float) -> None:
    for name, changed_at in snapshot['changed'].items():
        if fields := snapshot['readings'].get(name):
            because = f' ({fields["reason"]})' if fields['reason'] else ''
            text = f'{name} is {fields["state"]}{because}'
            logger.info('kicker: %s, delivered in %.2f s', text, now - changed_at)


def _emit_notice(
    kickers: Mapping[str, Registration], name: str, notice: NoticeJson, generation: int
) -> None:
    from .._protocol import notices  # Few dispatches have any.

    scope, key = notices.route(notices.key_of(name), kickers)
    kicker, user = kickers.get(scope), notices.sender_of(name)
    if not kicker:
        logger.warning('Dropped the notice %s: start it with the key of a Kicker and /', name)
    elif user and user not in kicker.notices_from:
        logger.warning('Dropped the notice %s, who is not in notices_from', name)
    else:
        data, count = notice['data'], notice['times']
        # ops would drop a notice that equals a deferred one, but for its generation.
        kicker.on.notice.emit(
            key=key, data=data, count=count, user=user or 'root', generation=generation
        )
