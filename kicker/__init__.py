"""Wake a Juju machine charm the moment its workload changes."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from . import _kinds

if TYPE_CHECKING:
    from . import compat as compat
    from . import cos as cos
    from . import subordinate as subordinate
    from . import testing as testing
    from ._charm.definitions import Watches as Watches
    from ._charm.events import ChangedEvent as ChangedEvent
    from ._charm.events import KickerEvents as KickerEvents
    from ._charm.events import LeaderWorkEvent as LeaderWorkEvent
    from ._charm.events import NoticeEvent as NoticeEvent
    from ._charm.events import NotReadyEvent as NotReadyEvent
    from ._charm.events import ReadyEvent as ReadyEvent
    from ._charm.events import TimerEvent as TimerEvent
    from ._charm.events import TransitionEvent as TransitionEvent
    from ._charm.events import WatchEvents as WatchEvents
    from ._charm.kicker import Kicker as Kicker
    from ._charm.retry import retry as retry
    from ._reading import Reading as Reading
    from ._reading import State as State
    from ._watches.base import Watch as Watch
    from ._watches.kinds.address import Address as Address
    from ._watches.kinds.certificate import Certificate as Certificate
    from ._watches.kinds.command import Command as Command
    from ._watches.kinds.custom import Custom as Custom
    from ._watches.kinds.disk import Disk as Disk
    from ._watches.kinds.file import File as File
    from ._watches.kinds.http import HTTP as HTTP
    from ._watches.kinds.k8sd import K8sd as K8sd
    from ._watches.kinds.k8sd_features import K8sdFeatures as K8sdFeatures
    from ._watches.kinds.k8sd_proxy import K8sdProxy as K8sdProxy
    from ._watches.kinds.kube_api import KubeApi as KubeApi
    from ._watches.kinds.kube_node import KubeNode as KubeNode
    from ._watches.kinds.kube_nodes import KubeNodes as KubeNodes
    from ._watches.kinds.kube_pods import KubePods as KubePods
    from ._watches.kinds.service import Service as Service
    from ._watches.kinds.snap import Snap as Snap
    from ._watches.kinds.tcp import TCP as TCP
    from ._watches.kinds.unix_socket import UnixSocket as UnixSocket
    from ._watches.kinds.workload import Workload as Workload

__version__ = '0.3.0'

# Names load on first use: the daemon must not import ops, and a hook pays only for what it uses.
_MODULES = {
    'ChangedEvent': 'kicker._charm.events',
    'Kicker': 'kicker._charm.kicker',
    'KickerEvents': 'kicker._charm.events',
    'LeaderWorkEvent': 'kicker._charm.events',
    'NotReadyEvent': 'kicker._charm.events',
    'NoticeEvent': 'kicker._charm.events',
    'Reading': 'kicker._reading',
    'ReadyEvent': 'kicker._charm.events',
    'State': 'kicker._reading',
    'TimerEvent': 'kicker._charm.events',
    'TransitionEvent': 'kicker._charm.events',
    'Watch': 'kicker._watches.base',
    'WatchEvents': 'kicker._charm.events',
    'Watches': 'kicker._charm.definitions',
    'retry': 'kicker._charm.retry',
    **{name: _kinds.definition_module(kind) for kind, (name, _) in _kinds.KINDS.items()},
}

__all__ = sorted(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for a real one.

    def __getattr__(name: str) -> Any:
        if name in ('compat', 'cos', 'subordinate', 'testing'):
            return importlib.import_module(f'.{name}', __name__)
        if name not in _MODULES:
            raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
        value = globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
