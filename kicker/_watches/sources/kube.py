"""What the probes of a Kubernetes API server have in common."""

from __future__ import annotations

import contextlib
import math
import os
import time
from urllib.parse import urlsplit

from ..._reading import Reading
from ..attempt import Attempt
from ..probe import Host, Probe, ProbeError
from . import kubeconfig
from .hints import Hints
from .web import Client

RETRY_INTERVAL = 1.0
# Nothing but a new kubeconfig will help, and inotify tells of that.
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


class KubeProbe(Probe):
    """Follows the kubeconfig, and gives one reading for all the ways of not serving.

    A restart passes through most of them: closed, refused, hung, starting.
    """

    eager = True

    def __init__(self, host: Host, path: str, server: str | None = None) -> None:
        super().__init__(host, 'the API server')
        self._path = path
        self._server = server
        self._hints = Hints(host, paths=[path], units=_LOCAL_UNITS, content=True)
        self._access: kubeconfig.Access | None = None
        self._unusable = self._working = False
        self._down_at = -math.inf

    def not_serving(self) -> Reading:
        return Reading('unknown', f'{self.subject} is not serving')

    def load(self, attempt: Attempt) -> kubeconfig.Access:
        """Read the kubeconfig, unless it is unchanged and still works. This blocks."""
        changed = self._hints.follow()
        if self._access and self._working and not changed and not attempt.fresh:
            return self._access
        self._working = False
        kubeconfig.require_lightkube()
        try:
            access = kubeconfig.load(self._path)
        except ProbeError:
            if self._access and self._being_written():
                return self._access
            self._access, self._unusable = None, True
            raise
        access = access._replace(server=self._server or access.server)
        self.subject = f'the API server at {urlsplit(access.server).netloc.rpartition("@")[2]}'
        self._access, self._unusable, self._working = access, False, True
        return access

    def client(self, access: kubeconfig.Access) -> Client:
        headers = {'Authorization': access.authorization} if access.authorization else {}
        return Client(access.server, self.subject, tls=access.tls, headers=headers)

    @staticmethod
    def target(access: kubeconfig.Access, path: str) -> str:
        return urlsplit(access.server).path.rstrip('/') + path

    def refusal(self, status: int, doing: str) -> Exception:
        """Return what to raise for a status that is no answer to the question."""
        starting = status == 403 and time.monotonic() - self._down_at < _STARTUP_GRACE
        if starting or status == 429 or status >= 500:
            return _UnavailableError()
        if status == 401:
            return ProbeError(f'{self.subject} does not accept the credentials in {self._path}')
        if status == 403:
            return ProbeError(f'{self.subject} does not allow {self._path} to {doing}')
        return ProbeError(f'cannot {doing}: {self.subject} answered {status}')

    def timed_out(self, timeout: float) -> Reading:
        if self._access is None:  # The server has not been asked, so it is not to blame.
            return Reading('unknown', f'cannot load {self._path} within {timeout:g} s')
        return self.failed(TimeoutError())

    def failed(self, error: Exception) -> Reading:
        self._working = False
        if not isinstance(error, OSError) or self._access is None:
            return super().failed(error)
        if not isinstance(error, _UnavailableError):
            self._down_at = time.monotonic()
        return self.not_serving()

    def interval(self, ready: bool) -> float:
        if ready:
            return math.inf
        return _UNCONFIGURED_INTERVAL if self._unusable else RETRY_INTERVAL

    def close(self) -> None:
        self.lane.when_idle(self.release)

    def release(self) -> None:
        """Let go of what a read uses, now that none is running."""
        self._hints.close()

    def _being_written(self) -> bool:
        with contextlib.suppress(OSError):
            return abs(time.time() - os.stat(self._path).st_mtime) < _REWRITE_GRACE
        return False


class _UnavailableError(ConnectionError):
    """The server is up, and says to come back later."""
