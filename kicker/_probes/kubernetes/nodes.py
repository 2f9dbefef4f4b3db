"""The probes of `KubeNode` and `KubeNodes`."""

from __future__ import annotations

from typing import Any

from ..._reading import Reading
from ..._watches.kinds.kube_node import KubeNode
from ..._watches.kinds.kube_nodes import KubeNodes
from ..base import Host, TooLargeError
from .objects import ObjectsProbe, Selection, Summaries

# The most that Kubernetes supports.
_MAX_NODES = 5000
_PHRASES = {'True': 'is Ready', 'Unknown': 'has stopped reporting', None: 'is not registered'}


class _ReadyConditionProbe(ObjectsProbe):
    """A Node's summary is the status of its Ready condition: True, False or Unknown."""

    def __init__(self, watch: KubeNode | KubeNodes, host: Host) -> None:
        super().__init__(host, watch.kubeconfig, watch.period, 'nodes', _MAX_NODES)

    def summarise(self, item: Any) -> tuple[str, str]:
        conditions = item.get('status', {}).get('conditions') or ()
        status = next((c['status'] for c in conditions if c['type'] == 'Ready'), 'False')
        return str(item['metadata']['name']), str(status)


class NodeProbe(_ReadyConditionProbe):
    def __init__(self, watch: KubeNode, host: Host) -> None:
        super().__init__(watch, host)
        self._name = watch.name

    def select(self, own_node: str) -> list[Selection]:
        return [Selection({'fieldSelector': f'metadata.name={self._name or own_node}'})]

    def judge(self, own_node: str, objects: Summaries) -> Reading:
        name = self._name or own_node
        status = objects.get(name)
        return Reading(
            'ready' if status == 'True' else 'not-ready',
            f'node {name} {_PHRASES.get(status, "is not Ready")}',
            {'name': name, 'registered': status is not None},
        )


class NodesProbe(_ReadyConditionProbe):
    def __init__(self, watch: KubeNodes, host: Host) -> None:
        super().__init__(watch, host)
        self._selector, self._minimum = watch.selector, watch.minimum

    def select(self, own_node: str) -> list[Selection]:
        return [Selection({'labelSelector': self._selector} if self._selector else {})]

    def judge(self, own_node: str, objects: Summaries) -> Reading:
        ready = sorted(name for name, status in objects.items() if status == 'True')
        data = {'ready': ready, 'not_ready': sorted(objects.keys() - ready)}
        reason = f'{len(ready)} of {len(objects)} nodes Ready'
        try:
            if len(ready) >= self._minimum:
                return Reading('ready', reason, data)
            return Reading('not-ready', f'{reason}, {self._minimum} needed', data)
        except ValueError:
            raise TooLargeError('too many nodes for one reading: narrow the selector') from None
