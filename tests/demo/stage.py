"""Print a demo's steps, and each status change that they cause."""

from __future__ import annotations

import os
import sys
import time

import jubilant

from tests.integration.cluster import Cluster, Entry

_COLOURS = {'active': '32', 'waiting': '33', 'maintenance': '36', 'blocked': '31', 'error': '31'}
_BOLD, _DIM = '1', '2'
_LOG_LINES = 12


class Stage:
    """Whenever `cluster` waits, each change of any unit's status is printed."""

    def __init__(self, juju: jubilant.Juju):
        self.juju = juju
        self.cluster = Cluster(juju)
        self.cluster.on_status = self._print_changes
        self._caused_at = time.time()
        self._polled: dict[str, jubilant.statustypes.StatusInfo] = {}
        self._printed: dict[str, Entry] = {}

    def title(self, text: str) -> None:
        print(f'\n{_paint(text, _BOLD)}', flush=True)

    def say(self, text: str) -> None:
        print(_paint(text, _DIM), flush=True)

    def cause(self, text: str, at: float | None = None) -> None:
        """Print an action, and time the next status changes from `at`, or else from now."""
        self._caused_at = time.time() if at is None else at
        print(f'  > {text}', flush=True)

    def describe_kicker(self, unit: str) -> str:
        """Return what an operator would see of the unit's kicker, to print now or later."""
        command = f'systemctl status kicker-{unit.replace("/", "-")}'
        service = self.cluster.sh(unit, f'{command} --no-pager --lines 0')
        lines = [line for line in self.cluster.log(unit) if ' kicker: ' in line][-_LOG_LINES:]
        log_command = f'juju debug-log --include {unit} | grep kicker:'
        headings = [_paint(f'\n$ {text}', _BOLD) for text in (command, log_command)]
        return '\n'.join([headings[0], service, headings[1], *lines])

    def _print_changes(self, status: jubilant.Status) -> None:
        """Print new statuses, with times from Juju's status history, not from our polling."""
        units = {name: unit for app in status.apps for name, unit in status.get_units(app).items()}
        changes: list[tuple[Entry, str]] = []
        for name, unit in units.items():
            if self._polled.get(name) != unit.workload_status:
                self._polled[name] = unit.workload_status
                changes += [(entry, name) for entry in self._new_entries(name)]
        for entry, name in sorted(changes, key=lambda pair: pair[0].at):
            shown = _paint(f'{entry.status:<11}', _COLOURS.get(entry.status, _DIM))
            delay = entry.at - self._caused_at
            print(f'  {delay:+7.2f} s  {name:<16} {shown} {entry.message}', flush=True)

    def _new_entries(self, unit: str) -> list[Entry]:
        try:
            history = self.cluster.status_log(unit)
        except jubilant.CLIError:
            return []  # The unit has just been removed.
        entries: list[Entry] = []
        for entry in history:
            last = self._printed.get(unit)
            if entry.by_agent or (last and entry.at <= last.at):
                continue
            if not last or (entry.status, entry.message) != (last.status, last.message):
                entries.append(entry)
            self._printed[unit] = entry
        return entries


def _paint(text: str, code: str) -> str:
    coloured = sys.stdout.isatty() and not os.environ.get('NO_COLOR')
    return f'\033[{code}m{text}\033[0m' if coloured else text
