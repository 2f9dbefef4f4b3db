"""Asks systemd whether kube-proxy runs, and if not, the cluster whether it should."""

from __future__ import annotations

import math

from ..._reading import Reading
from ..._watches.kinds.k8sd_proxy import K8sdProxy
from ..base import Host, Probe
from ..http.client import expected_of, parse_json
from ..systemd.conditions import Condition, judge, phrase
from ..systemd.named_units import NamedUnits
from .api_server import ApiServer

_UNIT = 'snap.k8s.kube-proxy.service'
# Each node's k8sd starts or stops kube-proxy by this. A node may get it, but not list it.
_CONFIG = '/api/v1/namespaces/kube-system/configmaps/k8sd-config'
_NOT_READY_INTERVAL = 5.0


class ProxyProbe(Probe):
    pushed = True

    def __init__(self, watch: K8sdProxy, host: Host) -> None:
        super().__init__(host, 'systemd')
        self._api = ApiServer(host, watch.kubeconfig)
        self._systemd = NamedUnits(host, host.hint, host.hint, merges_stops=True)
        self._condition: Condition | None = None
        self._asking = False
        self._last: Reading | None = None  # While kube-proxy is down, what the cluster last said.

    async def read(self) -> Reading:
        self._asking = False
        await self._systemd.read([_UNIT])
        if self._systemd.outage:
            return Reading('unknown', self._systemd.outage)
        condition = self._condition = judge(self._systemd.units[_UNIT], self._condition)
        if condition == 'running':
            self._last = None
            return Reading('ready', 'kube-proxy is running', {'running': True})
        self._asking = True
        if await self._is_replaced():
            self._last = Reading('ready', 'the cluster needs no kube-proxy', {'running': False})
        else:
            reason = f'kube-proxy {phrase(condition)}, and the cluster has not replaced it'
            self._last = Reading('not-ready', reason, {'running': False})
        return self._last

    def failed(self, error: Exception) -> Reading:
        if not (self._asking and isinstance(error, OSError)):
            return super().failed(error)
        # Every node would otherwise kick twice at each restart of an API server.
        unknown = self._api.explain(error, 'unknown')
        return unknown if self._last is None else self._last

    def interval(self, ready: bool) -> float:
        return math.inf if ready else _NOT_READY_INTERVAL

    async def _is_replaced(self) -> bool:
        access = await self._api.load()
        with self._api.client(access) as client:
            status = await client.request(access.target(_CONFIG))
            if status != 200:
                raise self._api.error_for(status, 'get the ConfigMap k8sd-config')
            with expected_of(self._api.subject):
                config = parse_json(await client.read_all(), self._api.subject)
                # As for k8sd, a cluster from before the key needs kube-proxy.
                return config.get('data', {}).get('kube-proxy-enabled') == 'false'
