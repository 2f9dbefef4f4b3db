"""Finds harm in what systemd and the hooks have logged. Nothing here comes from the product."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from .services import STORE, Stop

MAX_LOCK_SHARE = 0.25
LOCK_SPAN = 60.0
# A stop this close to a hook may be seen during it.
_HOOK_MARGIN = 1.0

_EFFECTS = {'start': {'start'}, 'stop': {'stop'}, 'restart': {'start', 'stop'}}


@dataclasses.dataclass
class Hook:
    """One run of a principal's `dispatch`."""

    name: str
    """The hook's name, or `kick`."""
    began: float
    last_seen: float
    """When it last wrote, which is also how the end of one that was killed is known."""
    records: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def length(self) -> float:
        return self.last_seen - self.began


def read_hooks(lines: Iterable[str]) -> list[Hook]:
    hooks: dict[str, Hook] = {}
    for line in lines:
        began, now, name, record, *details = line.split()
        hook = hooks.setdefault(began, Hook(name, float(began), float(now)))
        hook.last_seen, hook.records[record] = float(now), ' '.join(details)
    return list(hooks.values())


def unasked_changes(log: Iterable[str]) -> Iterator[str]:
    """Name each start and stop that neither the run asked for, nor systemd made after a crash."""
    expected: dict[str, set[str]] = collections.defaultdict(set)
    is_restart_due = False
    for line in log:
        service, event, detail = line.split()
        change = {'started': 'start', 'success': 'stop'}.get(event)
        if event == 'asked':
            expected[service] = set(_EFFECTS[detail])
        elif event == 'done':
            expected[service] = set()
            if service == STORE and detail == 'stop':
                is_restart_due = False
        elif service == STORE and not change:
            is_restart_due = True
        elif service == STORE and change == 'start' and is_restart_due:
            is_restart_due = False
        elif change in expected[service]:
            expected[service].remove(change)
        elif change:
            yield f'nobody asked for a {change} of {service} (invocation {detail})'


def is_fault(state: str, stop: Stop | None, hooks: Iterable[Hook]) -> bool | None:
    """Say whether a service that is down calls for an alarm, or None if either answer is fair.

    Nothing tells an operator's stop during a real hook from the hook's own. Any charm's hook
    counts, since the machine's services do not say which charm they belong to.
    """
    if state != 'inactive' or not stop:
        return True
    if stop.by != 'operator':
        return False
    spans = ((hook.began, hook.last_seen) for hook in hooks if hook.name != 'kick')
    is_in_hook = any(a - _HOOK_MARGIN <= stop.at <= b + _HOOK_MARGIN for a, b in spans)
    return None if is_in_hook else True


def calls_that_returned(kicks: Iterable[Hook]) -> Iterator[str]:
    """Name each kick that went on after a restart.

    A start or a stop may return, if the service got there first. `unasked_changes` covers those.
    """
    for kick in kicks:
        call = kick.records.get('returned', '').partition(' ')[2]
        if 'restart' in call.split():
            yield f'the kick at {kick.began:.3f} went on after `{call}`'


def lock_shares(kicks: Sequence[Hook]) -> Iterator[tuple[Hook, float]]:
    """Yield each kick, with the highest share that kicks took of any minute or more before it.

    A kick cannot be cut short, so what counts is whether it should have begun. A daemon answers
    only for its own kicks.
    """
    for index, kick in enumerate(kicks):
        held = share = 0.0
        for earlier in reversed(kicks[:index]):
            if earlier.records['began'] != kick.records['began']:
                break
            held += earlier.length
            share = max(share, held / max(LOCK_SPAN, kick.began - earlier.began))
        yield kick, share


def early_kicks(kicks: Sequence[Hook]) -> Iterator[str]:
    for kick, share in lock_shares(kicks):
        if share > MAX_LOCK_SHARE:
            yield f'the kick at {kick.began:.3f} began when kicks had {share:.0%} of the lock'
