"""The probe of `KubePods`. It keeps a name and a phrase for each pod."""

from __future__ import annotations

import heapq
import math
import time
from typing import Any

from ..._reading import Reading
from ..._text import MAX_LINE
from ..._watches.kinds.kube_pods import KubePods
from ..base import Host
from . import pod_status
from .objects import ObjectsProbe, Selection, Summaries
from .pod_status import CRASHED, PASSES, TERMINATING

_MAX_PODS = 10_000
# The longest namespace, a slash and the longest name.
_MAX_NAME = 63 + 1 + 253
# This many fit in a reading, however long their names.
_IN_DATA = 100
_IN_REASON = 3
# With no readiness probe, a container is Ready for each moment that it runs between two crashes.
_RECOVERY = 10.0
_BETWEEN_CRASHES = (pod_status.STARTING, pod_status.INITIALISING, pod_status.NOT_READY)


def create(watch: KubePods, host: Host) -> PodsProbe:
    return (PodsByContainersProbe if watch.by_containers else PodsProbe)(watch, host)


class PodsProbe(ObjectsProbe):
    debounce = 1.0  # A pod passes through several phrases as it starts.
    judge_gap = 0.1

    def __init__(self, watch: KubePods, host: Host) -> None:
        super().__init__(host, watch.kubeconfig, watch.period, 'pods', _MAX_PODS)
        selectors = {'labelSelector': watch.selector, 'fieldSelector': watch.field_selector}
        self._query = {name: text for name, text in selectors.items() if text}
        self._namespaces, self._minimum = watch.namespaces or (), watch.minimum
        self._recovered_at: dict[str, float] = {}  # For each pod that was seen to crash.
        self._is_first_list = True

    def select(self, own_node: str) -> list[Selection]:
        return [Selection(self._query, namespace) for namespace in self._namespaces or ['']]

    def summarise(self, item: Any) -> tuple[str, str]:
        name = _name_of(item)
        # Later crashes are seen as they happen, which does not depend on a node's clock.
        if self._is_first_list and pod_status.uptime_since_crash(item, time.time()) < _RECOVERY:
            self._recovered_at[name] = math.inf
        return name, pod_status.phrase(item)

    def judge(self, own_node: str, objects: Summaries) -> Reading:
        self._is_first_list = False
        pods = objects | dict.fromkeys(self._crashed(objects), CRASHED)
        passing = sum(phrase == PASSES for phrase in pods.values())
        failing = [name for name, phrase in pods.items() if phrase not in (PASSES, TERMINATING)]
        first = {name: pods[name] for name in heapq.nsmallest(_IN_DATA, failing)}
        data = {'not_ready': first, 'more': len(failing) - len(first), 'any_ready': passing > 0}
        if failing:
            return Reading('not-ready', _name_some(first, len(failing)), data)
        if not passing:
            where = f' in {", ".join(self._namespaces)}' if self._namespaces else ''
            reason = f'no pod{where} matches' if self._query else f'there is no pod{where}'
            return Reading('not-ready' if self._minimum else 'ready', reason, data)
        if passing < self._minimum:
            return Reading('not-ready', f'only {passing} of {self._minimum} pods exist', data)
        return Reading('ready', f'every pod {PASSES}', data)

    def _crashed(self, pods: Summaries) -> list[str]:
        """Return the pods that have crashed, and have not stayed Ready since."""
        now, before = time.monotonic(), self._recovered_at
        after = {name: math.inf for name, phrase in pods.items() if phrase == CRASHED}
        for name, recovered_at in before.items():
            if pods.get(name) in _BETWEEN_CRASHES:
                after[name] = math.inf
            elif pods.get(name) == PASSES and now < recovered_at:
                after[name] = min(recovered_at, now + _RECOVERY)
        self._recovered_at = after
        if (soonest := min(after.values(), default=math.inf)) < math.inf:
            self.host.hint(soonest - now)
        return list(after)


class PodsByContainersProbe(PodsProbe):
    """Goes by each pod's status alone, so that it changes whenever a list of the pods would."""

    def summarise(self, item: Any) -> tuple[str, str]:
        return _name_of(item), pod_status.phrase_by_containers(item)

    def _crashed(self, pods: Summaries) -> list[str]:
        return []


def _name_of(pod: Any) -> str:
    name = f'{pod["metadata"]["namespace"]}/{pod["metadata"]["name"]}'
    if len(name) > _MAX_NAME or not (name.isascii() and name.isprintable()):
        raise TypeError('not the name of a pod')
    return name


def _name_some(pods: Summaries, total: int) -> str:
    """Name as many pods as fit in a reason whole, and count the others."""
    named = [f'{name} {phrase}' for name, phrase in pods.items()][:_IN_REASON]
    while True:
        more = f' (and {total - len(named)} more)' if total > len(named) else ''
        reason = ', '.join(named) + more
        if len(reason) <= MAX_LINE:
            return reason
        if len(named) == 1:  # Its end says why.
            return '…' + reason[1 - MAX_LINE :]
        named.pop()
