"""`kicker discover`: print what a Workload watch finds, as a watch file."""

from __future__ import annotations

import asyncio
import json
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._monitor.monitor import Monitor
from .._names import MAX_PER_UNIT
from .._reading import Reading
from .._watches.kinds.workload import Workload
from .._watches.workload_lists import LISTS, PROBLEMS
from .errors import CommandError, Exit
from .output import Output

_SNAP_SERVICE = re.compile(r'snap\.([a-z0-9_-]+)\.([A-Za-z0-9-]+)\.service')


class _Found(NamedTuple):
    definition: dict[str, Any]
    services: list[str]


def discover(options: Namespace, output: Output) -> Exit:
    try:
        workload = Workload(include=_split(options.include), ignore=_split(options.ignore))
    except ValueError as error:
        raise CommandError(f'cannot discover: {vars(error)["problem"]}') from None
    reading = asyncio.run(_read(workload))
    if reading.state == 'unknown':
        raise CommandError(reading.reason)
    watches = _named(_watches(reading.data))
    if not watches:
        raise CommandError('cannot find a long-running service on this machine', Exit.NO)
    if len(watches) > MAX_PER_UNIT:
        count = f'{len(watches)} watches in a file, which may have {MAX_PER_UNIT}'
        raise CommandError(f'cannot put {count}; leave some out with --ignore')
    lines = (_line(name, found, reading.data) for name, found in watches.items())
    output.write({name: found.definition for name, found in watches.items()}, '\n'.join(lines))
    return Exit.OK


def _split(lists: list[str]) -> list[str]:
    return [each.strip() for each in ','.join(lists).split(',') if each.strip()]


async def _read(workload: Workload) -> Reading:
    readings, monitor = asyncio.Queue[Reading](), Monitor()
    try:
        monitor.start(workload, readings.put_nowait)
        return await readings.get()
    finally:
        await monitor.close()


def _watches(data: Mapping[str, Any]) -> Iterator[tuple[str, _Found]]:
    snaps: dict[str, _Found] = {}
    for service in sorted(name for state in LISTS for name in data[state]):
        if match := _SNAP_SERVICE.fullmatch(service):
            found = snaps.setdefault(match[1], _Found({'snap': match[1], 'services': []}, []))
            found.definition['services'].append(match[2])
            found.services.append(service)
        else:  # A Service watch would take one that starts on demand for stopped.
            sockets = () if service in data['failed'] else data['sockets'].get(service)
            for unit in sockets or [service]:
                yield unit.rpartition('.')[0], _Found({'service': unit}, [service])
    yield from snaps.items()


def _named(watches: Iterator[tuple[str, _Found]]) -> dict[str, _Found]:
    """Give each a name of its own that a watch file takes."""
    named: dict[str, _Found] = {}
    for wanted, found in watches:
        name = stem = re.sub(r'^\W|[^\w.@-]', '_', wanted)[:120]
        number = 1
        while name in named:
            number += 1
            name = f'{stem}-{number}'
        named[name] = found
    return dict(sorted(named.items()))


def _line(name: str, found: _Found, data: Mapping[str, Any]) -> str:
    options = ', '.join(f'{key}: {_yaml(value)}' for key, value in found.definition.items())
    problems = [
        f'{service} {phrase}'
        for state, phrase in reversed(PROBLEMS.items())
        for service in found.services
        if service in data[state]
    ]
    return f'{_yaml(name)}: {{{options}}}' + (f'  # {", ".join(problems)}' if problems else '')


def _yaml(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f'[{", ".join(map(_yaml, value))}]'
    is_plain = re.fullmatch(r'\w[\w.@-]*', value) and value.lower() != 'null'
    return value if is_plain else json.dumps(value)
