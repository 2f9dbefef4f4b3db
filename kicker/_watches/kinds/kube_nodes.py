"""Watch the Nodes of a Kubernetes cluster."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe, TooLargeError


class KubeNodes(Watch):
    """Ready when enough Nodes are Ready.

    The data holds ``ready`` and ``not_ready``, each a sorted list of names.

    Args:
        kubeconfig: The absolute path of a kubeconfig that may list Nodes. It need not exist yet.
        selector: A label selector, as for ``kubectl get nodes -l``.
        minimum: How many of the matching Nodes must be Ready.
    """

    _kind = 'kube-nodes'
    _options = options(kubeconfig='text', selector='text', minimum='number')

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        selector: str | None = None,
        minimum: int = 1,
        period: Seconds = 15.0,
        timeout: Seconds = 10.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.kubeconfig = self._path('kubeconfig', kubeconfig)
        self.selector = None if selector is None else self._text('selector', selector)
        self.minimum = self._count('minimum', minimum, 0)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _probe(self, host: Host) -> Probe:
        from ..sources.nodes import NodesProbe

        return NodesProbe(host, self.kubeconfig, self.period, self._query, self._judge)

    def _query(self, own_node: str) -> dict[str, str]:
        return {'labelSelector': self.selector} if self.selector else {}

    def _judge(self, own_node: str, nodes: dict[str, str]) -> Reading:
        ready = sorted(name for name, status in nodes.items() if status == 'True')
        data = {'ready': ready, 'not_ready': sorted(nodes.keys() - ready)}
        reason = f'{len(ready)} of {len(nodes)} nodes Ready'
        try:
            if len(ready) >= self.minimum:
                return Reading('ready', reason, data)
            return Reading('not-ready', f'{reason}, {self.minimum} needed', data)
        except ValueError:
            raise TooLargeError('too many nodes for one reading: narrow the selector') from None
