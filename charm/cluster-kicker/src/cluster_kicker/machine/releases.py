"""Releases of the k8s snap, and which upgrades between them are allowed."""

from __future__ import annotations

import json
import os
import re
from typing import NamedTuple

ARCHITECTURE = os.uname().machine

_VERSION = re.compile(r'v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?')


class Release(NamedTuple):
    source: str
    """A channel, or the digest of a file."""
    version: str
    revision: str = ''
    """The store revision, if known. It differs between architectures."""
    architecture: str = ARCHITECTURE

    @property
    def rank(self) -> tuple[tuple[int, ...], int]:
        return numbers(self.version), int(self.revision or 0)

    @property
    def is_off_track(self) -> bool:
        """Whether its channel names another minor version, as after a refresh by hand."""
        track = numbers(self.source)[:2]
        return bool(track) and numbers(self.version)[:2] != track

    def is_same_as(self, other: Release) -> bool:
        if self.architecture == other.architecture:
            return self == other
        return (self.source, self.version) == (other.source, other.version)


def is_file(source: str) -> bool:
    return source.startswith('sha256:')


def dumps(release: Release | None) -> str:
    return json.dumps(release._asdict()) if release else ''


def loads(text: str) -> Release | None:
    if not text:
        return None
    fields = json.loads(text)
    return Release(*(fields[name] for name in Release._fields))


def numbers(version: str) -> tuple[int, ...]:
    """Return (1, 35, 7) for v1.35.7, or an empty tuple if the text is not a version."""
    match = _VERSION.match(version)
    return tuple(int(number) for number in match.groups() if number) if match else ()


def refusal(old: str, new: str) -> str:
    """Return why Kubernetes cannot go from `old` to `new`, or an empty string if it can."""
    before, after = numbers(old), numbers(new)
    if not before or not after:
        return f'cannot upgrade from {old!r} to {new!r}: one is not a version of Kubernetes'
    if after < before[: len(after)]:
        return f'cannot go back from {old} to {new}: choose {old} or later'
    if after[:2] > (before[0], before[1] + 1):
        step = f'{before[0]}.{before[1] + 1}'
        return f'cannot skip a minor version from {old} to {new}: upgrade to {step} first'
    return ''
