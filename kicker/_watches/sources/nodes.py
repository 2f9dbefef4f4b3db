"""The probe of both Node watches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._reading import Reading
from ..probe import Host
from .kube_objects import ObjectsProbe, Selection, Summaries

# The most that Kubernetes supports.
_MAX_NODES = 5000


class NodesProbe(ObjectsProbe):
    """`query` selects the Nodes and `judge` reads them. Each gets this machine's Node name.

    A Node's summary is the status of its Ready condition: True, False or Unknown.
    """

    def __init__(
        self,
        host: Host,
        path: str,
        period: float,
        query: Callable[[str], dict[str, str]],
        judge: Callable[[str, Summaries], Reading],
    ) -> None:
        super().__init__(host, path, period, 'nodes', _MAX_NODES)
        self._query, self._judge_nodes = query, judge

    def select(self, own_node: str) -> list[Selection]:
        return [Selection(self._query(own_node))]

    def summarise(self, item: Any) -> tuple[str, str]:
        conditions = item.get('status', {}).get('conditions') or ()
        status = next((c['status'] for c in conditions if c['type'] == 'Ready'), 'False')
        return str(item['metadata']['name']), str(status)

    def judge(self, own_node: str, objects: Summaries) -> Reading:
        return self._judge_nodes(own_node, objects)
