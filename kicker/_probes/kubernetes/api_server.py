"""A Kubernetes API server, reached through a kubeconfig that may change."""

from __future__ import annotations

import contextlib
import math
import os
import time
from urllib.parse import urlsplit

from ..._reading import Reading, State
from ..base import Host, ProbeError, cause
from ..http.client import Client
from ..network.lookup import Resolver
from . import kubeconfig
from .hints import Hints

RETRY_INTERVAL = 1.0
# Only a new kubeconfig will help, and inotify reports that.
_UNCONFIGURED_INTERVAL = 5.0
# k8sd rewrites a kubeconfig in place, so one this young may be only half there.
_REWRITE_GRACE = 1.0
# A server that has just started forbids everything, until it has loaded its roles.
_STARTUP_GRACE = 10.0

_LOCAL_UNITS = (
    'snap.k8s.kube-apiserver.service',
    'snap.k8s.k8s-apiserver-proxy.service',
    'snap.k8s.etcd.service',
    'snap.microk8s.daemon-kubelite.service',
)


class ApiServer:
    def __init__(self, host: Host, path: str, server: str | None = None) -> None:
        self._host, self._path, self._server = host, path, server
        self._hints = Hints(host, paths=[path], units=_LOCAL_UNITS, content=True)
        self._access: kubeconfig.Access | None = None
        self._resolver = Resolver(host)
        self._loading = False
        self._down_at = -math.inf
        self.subject = 'the API server'
        self.retry_interval = RETRY_INTERVAL

    async def load(self) -> kubeconfig.Access:
        """Read the kubeconfig. Each probe does, and so follows any rotation."""
        self._loading = True
        self._resolver.begin_probe()
        await self._hints.follow()
        try:
            access = self._access = await self._host.in_thread(self._path, self._read)
        except ProbeError:
            self._access, self.retry_interval = None, _UNCONFIGURED_INTERVAL
            raise
        self.subject = f'the API server at {urlsplit(access.server).netloc.rpartition("@")[2]}'
        self.retry_interval, self._loading = RETRY_INTERVAL, False
        return access

    def client(self, access: kubeconfig.Access) -> Client:
        headers = {'Authorization': access.authorization} if access.authorization else {}
        return Client(
            self._host,
            access.server,
            self.subject,
            tls=access.tls,
            headers=headers,
            server_name=access.server_name,
            resolver=self._resolver,
        )

    def error_for(self, status: int, doing: str) -> Exception:
        """Return what to raise for an unexpected status."""
        starting = status == 403 and time.monotonic() - self._down_at < _STARTUP_GRACE
        if starting or status == 429 or status >= 500:
            return _UnavailableError()
        if status == 401:
            return ProbeError(f'{self.subject} does not accept the credentials in {self._path}')
        if status == 403:
            return ProbeError(f'{self.subject} does not allow {self._path} to {doing}')
        return ProbeError(f'cannot {doing}: {self.subject} answered {status}')

    def explain(self, error: OSError, state: State, **data: object) -> Reading:
        """Give one reading for closed, refused, hung and starting, as a restart has them all."""
        if self._loading:  # The server has not been asked.
            why = f': {cause(error)}' if error.errno else f' within {self._host.timeout:g} s'
            return Reading('unknown', f'cannot load {self._path}{why}')
        if (blamed := self._resolver.blame(error)) is not error:
            return Reading('unknown', str(blamed))
        if not isinstance(error, _UnavailableError):
            self._down_at = time.monotonic()
        return Reading(state, f'{self.subject} is not serving', data)

    def _read(self) -> kubeconfig.Access:
        try:
            access = kubeconfig.load(self._path)
        except ProbeError:
            with contextlib.suppress(OSError):
                age = abs(time.time() - os.stat(self._path).st_mtime)
                if self._access and age < _REWRITE_GRACE:
                    return self._access
            raise
        return access._replace(server=self._server or access.server)


class _UnavailableError(ConnectionError):
    """The server is up, and says to come back later."""
