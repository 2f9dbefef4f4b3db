"""Times for people, in the machine's zone, and for programs, in UTC."""

from __future__ import annotations

import datetime
import time

_UNITS = (('d', 86400), ('h', 3600), ('m', 60), ('s', 1))
# A charm may set a timer for any time, but dates end with the year 9999.
_LAST_MOMENT = 253_402_000_000


def span(seconds: float) -> str:
    """Give the two largest units, as in `1h 5m`."""
    left, parts = max(0, round(seconds)), list[str]()
    for suffix, size in _UNITS:
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f'{number}{suffix}' if number else '')
    return ' '.join(parts[:2]).strip() or '0s'


def ago(moment: float | None, now: float) -> str:
    return 'never' if moment is None else f'{span(now - moment)} ago'


def clock(moment: float, now: float) -> str:
    """Give the time of day, with the date unless it is today's."""
    then = time.localtime(min(moment, _LAST_MOMENT))
    today = then[:3] == time.localtime(now)[:3]
    return time.strftime('%H:%M:%S' if today else '%Y-%m-%d %H:%M:%S', then)


def when(moment: float, now: float) -> str:
    distance = f'in {span(moment - now)}' if moment - now >= 0.5 else ago(moment, now)
    return f'{clock(moment, now)} ({distance})'


def stamp(moment: float) -> str:
    """Give the start of a line in a log."""
    return datetime.datetime.fromtimestamp(moment).isoformat(' ', 'milliseconds')


def to_iso(moment: float | None) -> str | None:
    if moment is None:
        return None
    in_utc = datetime.datetime.fromtimestamp(min(moment, _LAST_MOMENT), datetime.timezone.utc)
    return in_utc.isoformat(timespec='milliseconds')


def from_iso(text: str | None) -> float | None:
    return None if text is None else datetime.datetime.fromisoformat(text).timestamp()
