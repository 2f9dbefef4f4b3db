"""The charm's options, checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import kicker
from kicker.subordinate import MAX_WATCHES, WatchTextError, parse_duration, parse_watches

DEFAULTS = {'watches': '', 'preset': '', 'recheck': False, 'every': ''}

# k8sd writes it at bootstrap or join, on either role. Unlike the kubeconfig, it goes when the node
# is reset or the snap removed.
JOINED = kicker.File('/var/snap/k8s/common/args/kubelet')

_ROOM_FOR_PRESET = 4


class ConfigError(Exception):
    """An option has a bad value. The message names it, and how to fix it."""


@dataclasses.dataclass(frozen=True)
class Config:
    given: Mapping[str, kicker.Watch]
    k8s: bool
    recheck: bool
    every: float | None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Config:
        preset = options['preset'].strip().lower()
        if preset not in ('', 'k8s'):
            raise ConfigError(f'bad preset {options["preset"]!r}: set it to "k8s" or to ""')
        watches, every = _watches(options['watches']), _every(options['every'])
        return cls(watches, preset == 'k8s', options['recheck'], every)

    def watches(self, *, joined: bool) -> dict[str, kicker.Watch]:
        preset: dict[str, kicker.Watch] = {}
        if self.k8s:
            preset = {'snap': kicker.Snap('k8s'), 'k8sd': kicker.K8sd()}
            if joined:
                preset['node'] = kicker.KubeNode('/etc/kubernetes/kubelet.conf')
        return {**preset, **self.given}


def _watches(text: str) -> dict[str, kicker.Watch]:
    try:
        watches = parse_watches(text)
    except WatchTextError as error:
        raise ConfigError(f'bad watches, line {error.line}: {error.problem}') from None
    if len(watches) > (most := MAX_WATCHES - _ROOM_FOR_PRESET):
        raise ConfigError(f'bad watches: there are more than {most}; remove some')
    return watches


def _every(text: str) -> float | None:
    if not text.strip():
        return None
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0.0
    if seconds < 1:
        raise ConfigError(f'bad every {text!r}: set it to 1s or more, such as "10m", or to ""')
    return seconds
