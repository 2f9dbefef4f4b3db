"""Words the status: a fault first, then what keeps kicks from getting through."""

from __future__ import annotations

from collections.abc import Sequence

import kicker
from kicker.subordinate import PrincipalKicker, one_line

from .config import Config

# Leaves room for what follows it in a message.
_MAX_PURPOSE = 100


def purpose(config: Config, principal: str, watches: Sequence[str]) -> str:
    """Return the message for when all is well."""
    if config.mode == 'report':
        return f'only reporting on {", ".join(watches) or "nothing"}'
    triggers = [f'every {config.every:g} s'] if config.every else []
    triggers += ['while it is not active'] if config.recheck else []
    triggers += [f'on a change of {", ".join(watches)}'] if watches else []
    caveat = '' if watches else ' (watching nothing)'
    return f'kicking {principal}{caveat} {"; ".join(triggers)}'.strip()


def of_workload(source: PrincipalKicker, config: Config, purpose: str) -> tuple[str, str]:
    verdict, delivery, principal = source.verdict, source.delivery, source.principal
    obstacle, harm = _obstacle(delivery, principal), _harm_prevented(source)
    if verdict.state == 'not-ready' and (config.strict or not obstacle):
        parts = [verdict.reason]
        parts += [f'{principal} still says active'] if verdict.data.get('principal-active') else []
        parts += [obstacle[1]] if obstacle and delivery.state != 'unknown' else []
        parts += [*harm, verdict.data.get('hint', '')]
        return 'blocked' if config.strict else 'active', _joined(parts)
    if obstacle:
        return obstacle[0], _joined([obstacle[1], verdict.reason if verdict.ready else ''])
    if config.strict and not verdict.ready:
        return 'waiting', verdict.reason
    if config.strict and source.readiness.data.get('backed-off'):
        return 'waiting', _joined(harm)
    if delivery.data.get('cause') == 'no-hook':
        purpose = f'only reporting, since {principal} has no update-status hook'
    notes = [*harm, verdict.reason, *_caveats(source, config)]
    return 'active', _joined([one_line(purpose, _MAX_PURPOSE) if any(notes) else purpose, *notes])


def _obstacle(delivery: kicker.Reading, principal: str) -> tuple[str, str] | None:
    cause = delivery.data.get('cause')
    if delivery.state == 'unknown':
        return 'waiting', f'no kick has reached {principal} yet'
    if cause == 'held':
        return 'waiting', f'kicks of {principal} are held: {delivery.reason}'
    if delivery.ready or cause == 'no-hook':
        return None
    hint = '; see juju debug-log' if cause == 'handler-failing' else ''
    return 'blocked', f'cannot kick {principal}: {delivery.reason}{hint}'


def _harm_prevented(source: PrincipalKicker) -> list[str]:
    found: list[str] = []
    if restarted := source.readiness.data.get('backed-off'):
        found.append(f'backing off: kicks keep restarting {one_line(", ".join(restarted), 80)}')
    if refused := source.delivery.data.get('refused'):
        found.append(f'the charm wants to {refused}')
    return found


def _caveats(source: PrincipalKicker, config: Config) -> list[str]:
    delivery = source.delivery
    found = [delivery.reason] if delivery.ready else []
    also: dict[str, str] = delivery.data.get('also', {})
    found += [f'cannot kick {u}: {why}' if why else f'also kicking {u}' for u, why in also.items()]
    known = {unit.partition('/')[0] for unit in [source.principal, *also]}
    return found + [f'{app} has no unit here' for app in config.also if app not in known]


def _joined(parts: Sequence[str]) -> str:
    return '; '.join(filter(None, parts))
