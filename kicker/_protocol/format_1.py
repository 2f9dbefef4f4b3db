"""The migration from format 1, which kept the daemon's state in four files.

Its specs spelt out most defaults, so its baselines have other digests. A digest can be replaced
only once the watch is defined, which may be long after the files are.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _files
from .._names import RECHECK
from .._paths import Paths
from . import notices
from .settings import Spec, digest

if TYPE_CHECKING:
    from .records import Sections


def load(paths: Paths, on_damage: Callable[[Path, Exception], None]) -> Sections:
    """Return what the files hold, as sections of format 2. A damaged one spoils no other."""
    sections: Sections = {}
    for name, convert in _FILES.items():
        try:
            stored = _files.load(paths.state_folder / name)
            converted = {} if stored is None else convert(stored)
        except _files.DAMAGE as error:
            on_damage(paths.state_folder / name, error)
            continue
        for section, entries in converted.items():
            sections.setdefault(section, {}).update(entries)
    return sections


def other_files(paths: Paths) -> list[Path]:
    """Return the files that are there, but for the one that format 2 takes the place of."""
    files = (paths.state_folder / name for name in _FILES)
    return [path for path in files if path != paths.state and path.exists()]


def is_digest_of(definition: int, spec: Spec) -> bool:
    """Say whether a baseline came from format 1, and is of this watch.

    `load` marks such a baseline by inverting its digest, which makes that negative.
    """
    if definition >= 0 or spec['kind'] not in _DEFAULTS:
        return False
    period, timeout, own = _DEFAULTS[spec['kind']]
    common = {'period': period, 'timeout': timeout, 'threshold': 1, 'jitter': 0.0}
    # A daemon that a refresh failed to replace may have been sent the short form.
    return ~definition in (digest({**common, **own, **spec}), digest(spec))


def _state(stored: Mapping[str, Any]) -> Sections:
    timers = {name: {'jitter': 0.0, **timer} for name, timer in stored['timers'].items()}
    timers.pop(RECHECK, None)  # The pacer plans its own, after a new daemon's first kick.
    schedule = {
        'saved': stored['saved'],
        'timers': timers,
        'fired': stored['fired'],
        'pause': stored['pause'] or {},
        'kept_down': stored.get('kept_down', {}),
    }
    batches = dict.fromkeys(stored['obeyed'], True)
    return {'schedule': schedule, 'notices': dict(stored['notices']), 'batches': batches}


def _user_notices(stored: Mapping[str, Any]) -> Sections:
    if not all(map(notices.sender_of, stored['notices'])):
        raise ValueError("a notice names no user, and would pass for root's")
    ids = {f'{user} {each}': True for user, taken in stored['taken'].items() for each in taken}
    return {'notices': dict(stored['notices']), 'notice_ids': ids}


def _baselines(stored: Mapping[str, Any]) -> Sections:
    watches = stored['watches'].items()
    return {'baselines': {n: {**each, 'definition': ~each['definition']} for n, each in watches}}


_FILES: dict[str, Callable[[Mapping[str, Any]], Sections]] = {
    'state.json': _state,
    'user-notices.json': _user_notices,
    'baselines.json': _baselines,
    'metrics.json': lambda stored: {'metrics': {'port': stored['port']}},
}

_K8SD = {'socket': '/var/snap/k8s/common/var/lib/k8sd/state/control.socket'}
_HTTP = dict.fromkeys(['socket', 'status', 'headers', 'username', 'password', 'ca', 'cert', 'key'])
_PODS = dict.fromkeys(['namespaces', 'selector', 'field_selector'])

# The defaults that a spec spelt out: the period, the timeout, and those of the kind's own options.
# They are what was stored, so they stay as they are when a kind changes.
_DEFAULTS: dict[str, tuple[float, float, Mapping[str, object]]] = {
    'address': (60.0, 5.0, {'interface': None}),
    'certificate': (30.0, 5.0, {'days': 30}),
    'command': (10.0, 3.0, {'output': False}),
    'custom': (10.0, 5.0, {}),
    'disk': (10.0, 5.0, {'min_free': '10%'}),
    'file': (30.0, 3.0, {'content': False}),
    'http': (5.0, 3.0, {**_HTTP, 'fields': [], 'verify': True}),
    'k8sd': (10.0, 5.0, _K8SD),
    'k8sd-features': (30.0, 75.0, _K8SD),
    'kube-api': (5.0, 5.0, {'server': None}),
    'kube-node': (15.0, 5.0, {'name': None}),
    'kube-nodes': (15.0, 10.0, {'selector': None, 'minimum': 1}),
    'kube-pods': (30.0, 20.0, {**_PODS, 'minimum': 1}),
    'service': (60.0, 5.0, {}),
    'snap': (60.0, 10.0, {'services': None}),
    'tcp': (5.0, 3.0, {}),
    'unix-socket': (5.0, 3.0, {}),
    'workload': (300.0, 20.0, {'include': []}),
}
