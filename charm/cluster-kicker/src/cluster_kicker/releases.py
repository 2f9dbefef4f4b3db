"""Builds of the k8s snap, and which may follow which."""

from __future__ import annotations

import re

_VERSION = re.compile(r'v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?')


def numbers(version: str) -> tuple[int, ...]:
    """Return (1, 35, 7) for v1.35.7, and nothing for what is no version."""
    match = _VERSION.match(version)
    return tuple(int(number) for number in match.groups() if number) if match else ()
