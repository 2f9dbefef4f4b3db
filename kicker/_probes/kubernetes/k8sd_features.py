"""Asks k8sd which features are enabled, and which of those it has deployed.

That call first probes each control plane, so a silent one stalls it for 30 s, and can fail it.
"""

from __future__ import annotations

import math
import re
import time
from typing import Any

from ..._reading import Reading
from ..._text import last_lines
from ..._watches.kinds.k8sd_features import K8sdFeatures
from ..base import Host, ProbeError
from ..http.client import Client, expected_of
from .k8sd import DOWN, NOT_READY_INTERVAL, K8sdProbe

# The call lists every Node. Wait this many times as long as it took before an early retry.
_POLL_FACTOR = 10
# When DNS is installed but its address cannot be stored, k8sd appends that to "enabled at ...".
_FAILURE = r'^Failed to (?!delete)|: failed to update DNS'
_NO_ANSWER = Reading('unknown', 'k8sd cannot report on its features')


class FeaturesProbe(K8sdProbe):
    def __init__(self, watch: K8sdFeatures, host: Host) -> None:
        super().__init__(watch, host)
        self._asking = False
        self._interval = NOT_READY_INTERVAL
        self._details = ''

    async def read(self) -> Reading:
        self._asking, self._details, self._interval = False, '', NOT_READY_INTERVAL
        daemon = await super().read()
        self.eager = not daemon.ready  # Only the cheap calls are retried quickly.
        if not daemon.ready:
            if daemon.data:  # It is in no cluster.
                return Reading('not-ready', daemon.reason, _groups())
            return Reading('unknown', daemon.reason)
        self._asking, began = True, time.monotonic()
        status, reply = await self._ask()
        if status >= 500:  # One failure says little, so a second call decides.
            status, reply = await self._ask()
        self._interval = max(NOT_READY_INTERVAL, _POLL_FACTOR * (time.monotonic() - began))
        with expected_of('k8sd'):
            if status >= 500:
                self._details = last_lines(str(reply['error']))
                return _NO_ANSWER
            if status == 403:
                self._interval = math.inf
                raise ProbeError('k8sd reports on features only on a control plane, not a worker')
            if status != 200:
                raise ProbeError(f'cannot ask k8sd: it answered {status}')
            return self._judge(reply['metadata']['status'])

    def failed(self, error: Exception) -> Reading:
        if self._asking and isinstance(error, TimeoutError):
            self._details = super().failed(error).reason
            return _NO_ANSWER
        if self._asking and isinstance(error, ConnectionError | FileNotFoundError):
            return Reading('unknown', DOWN.reason)
        return super().failed(error)

    def details(self) -> str:
        return self._details

    def interval(self, ready: bool) -> float:
        return math.inf if ready else self._interval

    async def _ask(self) -> tuple[int, Any]:
        with Client(self.host, 'http://k8sd', 'k8sd', unix=self.socket) as client:
            return await client.get_json('/1.0/k8sd/cluster')

    def _judge(self, cluster: Any) -> Reading:
        """In the config, `enabled` means wanted. In a feature's status, it means deployed."""
        groups, errors = _groups(), list[str]()
        for name in sorted(cluster['config']):
            if not _is_enabled(cluster['config'][name]):
                continue
            status = cluster.get(name, {})
            if re.search(_FAILURE, status.get('message', '')):
                groups['failed'].append(name)
                errors.append(f'{name}: {status["message"]}')  # It differs from try to try.
            else:
                groups['deployed' if _is_enabled(status) else 'pending'].append(name)
        self._details = last_lines('\n'.join(errors))
        # The k8s charm counts one that was applied as deployed, so that must be a change.
        applied = [name for name in groups['failed'] if _is_enabled(cluster[name])]
        phrases = {
            'failed to deploy': [name for name in groups['failed'] if name not in applied],
            'failed to configure': applied,
            'has yet to deploy': groups['pending'],
        }
        problems = [f'k8sd {text} {", ".join(names)}' for text, names in phrases.items() if names]
        if problems:
            return Reading('not-ready', '; '.join(problems), groups)
        if groups['deployed']:
            return Reading('ready', 'every enabled feature is deployed', groups)
        return Reading('ready', 'no feature is enabled', groups)


def _groups() -> dict[str, list[str]]:
    return {'deployed': [], 'pending': [], 'failed': []}


def _is_enabled(section: Any) -> bool:
    """The config also holds text, such as the cloud provider."""
    return hasattr(section, 'get') and section.get('enabled') is True
