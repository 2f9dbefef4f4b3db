"""`kicker watch`: run a file's watches in the foreground, with no Juju and no daemon."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import functools
import glob
import logging
import os
import textwrap
from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .. import _reading
from .._hook_paths import HookPaths
from .._monitor.monitor import Monitor
from .._monitor.runner import Runner
from .._reading import Reading
from .._watches.base import Watch
from .._watchfile.document import WatchTextError
from .._watchfile.parser import parse_watches
from . import times
from .errors import CommandError, Exit
from .output import Output, pad, paint_state
from .signals import StopSignals

# Room for a unit's worth of watches that each hold a CA bundle, and a bound on /dev/zero.
_MAX_FILE_BYTES = 8 << 20

# Keeps tracebacks off the screen. Whatever goes wrong in a probe is also its reading.
logging.getLogger('kicker').addHandler(logging.NullHandler())


class _Change(NamedTuple):
    name: str
    reading: Reading
    details: str


def watch(options: Namespace, output: Output) -> Exit:
    watches = _load(options.file)
    width = max(map(len, watches))

    def show(name: str, reading: Reading, details: str) -> None:
        taken = times.stamp(reading.since.timestamp()) if reading.since else ''
        line = f'{taken}  {name:{width}}  {pad(paint_state(reading.state), 9)}  {reading.reason}'
        text = f'{line}\n{textwrap.indent(details, "    ")}'.rstrip()
        extra = {'details': details} if details else {}
        output.write({'watch': name, **_reading.to_json(reading), **extra}, text)

    _import_as_a_hook_would()
    first = asyncio.run(_run(watches, None if options.once else show))
    for name in watches:
        show(*first[name])
    return Exit.OK if all(change.reading for change in first.values()) else Exit.NO


def _import_as_a_hook_would() -> None:
    """In a charm's folder, a Custom watch finds its modules and libraries as on a machine."""
    libraries = [
        path for each in ('usr/lib', 'lib', 'usr/lib/*-linux-gnu') for path in glob.glob(each)
    ]
    paths = (list(map(os.path.abspath, folders)) for folders in (['src', 'lib', '.'], libraries))
    os.environ.update(HookPaths(*paths).to_environment())


def _load(file: str) -> Mapping[str, Watch]:
    source = 'standard input' if file == '-' else file
    try:
        with open(0 if file == '-' else file, 'rb', closefd=file != '-') as stream:
            content = stream.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CommandError(f'cannot read {source}: {error.strerror}') from None
    if len(content) > _MAX_FILE_BYTES:
        raise CommandError(f'cannot read {source}: it is over {_MAX_FILE_BYTES >> 20} MiB')
    try:
        watches = parse_watches(content)
    except WatchTextError as error:
        raise CommandError(str(error).replace('watches', source, 1)) from None
    if not watches:
        raise CommandError(f'cannot find a watch in {source}; write one as "db: {{service: db}}"')
    return watches


async def _run(
    watches: Mapping[str, Watch], show: Callable[[str, Reading, str], None] | None
) -> dict[str, _Change]:
    """Show every change, for ever. Without `show`, return each watch's first reading.

    A watch that passes is first given the time that its `stable` asks for.
    """
    changes = asyncio.Queue[_Change | None]()  # None only wakes the reader.
    first: dict[str, _Change] = {}
    runners: dict[str, Runner] = {}
    last: dict[str, Reading] = {}

    def report(name: str, reading: Reading) -> None:
        if reading != last.get(name) and (show or not runners[name].awaits_stable):
            now = datetime.datetime.now(datetime.timezone.utc)
            last[name] = dataclasses.replace(reading, since=now)
            details = '' if reading.ready else runners[name].details
            changes.put_nowait(_Change(name, last[name], details))

    signals = StopSignals(lambda: changes.put_nowait(None))
    monitor = Monitor()
    try:
        for name, definition in watches.items():
            runners[name] = monitor.start(definition, functools.partial(report, name))
        while show or len(first) < len(watches):
            change = await changes.get()
            with signals.interruptible():  # Writing blocks if nobody reads the output.
                if change:
                    first.setdefault(change.name, change)
                    if show:
                        show(*change)
    finally:
        await monitor.close()  # Leaves no probe's process behind.
    return first
