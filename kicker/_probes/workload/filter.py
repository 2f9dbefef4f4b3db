"""Tells, by its name alone, whether a service may be part of the workload."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable
from pathlib import Path

from ..._watches.unit_names import is_pattern

_SYSTEM_SERVICES = Path(__file__).with_name('system_services.txt')


class WorkloadFilter:
    def __init__(self, include: Iterable[str], ignore: Iterable[str]) -> None:
        lines = map(str.strip, _SYSTEM_SERVICES.read_text().splitlines())
        self._system = _Patterns(line for line in lines if line and not line.startswith('#'))
        self._include, self._ignore = _Patterns(include), _Patterns(ignore)

    def admits(self, name: str) -> bool:
        if not name.endswith('.service') or name in self._ignore:
            return False
        return name in self._include or name not in self._system

    def includes(self, name: str) -> bool:
        return name in self._include


class _Patterns:
    """Most are plain names, which need no regular expression."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._all = set(patterns)
        self._wildcards = [each for each in self._all if is_pattern(each) or '[' in each]

    def __contains__(self, name: str) -> bool:
        return name in self._all or any(fnmatch.fnmatchcase(name, p) for p in self._wildcards)
