"""The probe of both Node watches: a list, then a stream of changes from that list's version.

A healthy stream can be silent, and a stream stays open while etcd is down. So every probe asks
something that needs etcd, and continues the stream on that same new connection.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from ..._reading import Reading
from ..probe import Host, Probe, ProbeError, TooLargeError
from .kube import RETRY_INTERVAL, ApiServer
from .kubeconfig import Access
from .web import MAX_BODY, Client, expected_of, parse_json

# A Node is 5 to 20 KiB of JSON. Small pages keep a large cluster from swelling the daemon.
_PAGE = 50
_MAX_PAGE_BYTES = 4 * MAX_BODY
# The most that Kubernetes supports.
_MAX_NODES = 5000
# Listing a large cluster is expensive, so while its stream works only every so many probes do.
_LIST_EVERY = 10
# The next probe should replace a stream before the server ends it.
_STREAM_SLACK = 30

# Each Node's name, and the status of its Ready condition: True, False or Unknown.
Nodes = dict[str, str]


@dataclasses.dataclass
class _View:
    access: Access
    nodes: Nodes
    version: str
    resumes: int = 0


class NodesProbe(Probe):
    """`query` selects the Nodes and `judge` reads them. Each gets this machine's Node name."""

    pushed = True

    def __init__(
        self,
        host: Host,
        path: str,
        period: float,
        query: Callable[[str], dict[str, str]],
        judge: Callable[[str, Nodes], Reading],
    ) -> None:
        self._api = ApiServer(host, path)
        super().__init__(host, self._api.subject)
        self._query, self._judge = query, judge
        self._stream_seconds = math.ceil(period) + _STREAM_SLACK
        self._listener: asyncio.Task[None] | None = None
        self._streamed: _View | None = None  # Set while a stream keeps it current.
        self._stream_ended = -math.inf
        self._too_large = False

    async def read(self) -> Reading:
        known = None if self.host.checking else self._streamed
        if self._listener:  # First, or an event could be followed by an older list.
            self._listener.cancel()
        self._listener = self._streamed = None
        self.eager, self._too_large = True, False
        access = await self._api.load()
        with contextlib.ExitStack() as cleanup:
            client = cleanup.enter_context(self._api.client(access))
            view = await self._list(client, access, known)
            reading = self._judge(access.node_name, view.nodes)
            cleanup.pop_all()
        self._listener = self.host.spawn(self._listen(client, view))
        self._listener.add_done_callback(lambda _: client.close())
        self.eager = False
        return reading

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, TooLargeError):
            self.eager, self._too_large = False, True
        if isinstance(error, OSError):
            return self._api.explain(error, 'unknown')
        return super().failed(error)

    def interval(self, ready: bool) -> float:
        return math.inf if self._listener or self._too_large else self._api.retry_interval

    async def _list(self, client: Client, access: Access, known: _View | None) -> _View:
        """List the Nodes, or ask for just one if the known view can be resumed."""
        resume = known and known.access == access and known.resumes < _LIST_EVERY
        query, subject = {'limit': '1' if resume else str(_PAGE)}, self._api.subject
        nodes: Nodes = {}
        while len(nodes) <= _MAX_NODES:
            status = await client.request(self._target(access, query))
            if status == 400:
                raise ProbeError(f'{subject} does not understand the selector')
            if status != 200:
                raise self._api.error_for(status, 'list nodes')
            with expected_of(subject):
                page = parse_json(await client.read_all(_MAX_PAGE_BYTES), subject)
                nodes.update(_summary(node) for node in page['items'] or ())
                query['continue'] = page['metadata'].get('continue')
                if not query['continue']:  # That is all of them, even if only one was asked for.
                    return _View(access, nodes, str(page['metadata']['resourceVersion']))
            if known and resume:
                return dataclasses.replace(known, resumes=known.resumes + 1)
        raise TooLargeError(f'{subject} listed more than {_MAX_NODES} nodes')

    async def _listen(self, client: Client, view: _View) -> None:
        query = {'watch': '1', 'resourceVersion': view.version, 'allowWatchBookmarks': 'true'}
        query['timeoutSeconds'] = str(self._stream_seconds)
        with contextlib.suppress(OSError, ProbeError), expected_of(self.subject):
            if await client.request(self._target(view.access, query)) == 200:
                self._streamed, rest = view, b''
                while len(rest) <= MAX_BODY and (chunk := await client.read()):
                    *lines, rest = (rest + chunk).split(b'\n')
                    for line in lines:
                        self._apply(parse_json(line, self.subject), view)
        self._listener = self._streamed = None
        # Probe at once, unless streams end as soon as they begin. Then poll.
        before, self._stream_ended = self._stream_ended, time.monotonic()
        self.host.hint(0.0 if self._stream_ended - before > 2 * RETRY_INTERVAL else RETRY_INTERVAL)

    def _apply(self, event: Any, view: _View) -> None:
        if event['type'] == 'ERROR':
            raise ProbeError('the stream has expired')
        view.version = str(event['object']['metadata']['resourceVersion'])
        if event['type'] != 'BOOKMARK':
            name, status = _summary(event['object'])
            before = view.nodes.pop(name, None)
            if event['type'] != 'DELETED':
                view.nodes[name] = status
            if view.nodes.get(name) != before:
                self.host.push(self._judge(view.access.node_name, view.nodes))

    def _target(self, access: Access, query: dict[str, str]) -> str:
        return access.target(f'/api/v1/nodes?{urlencode(self._query(access.node_name) | query)}')


def _summary(node: Any) -> tuple[str, str]:
    conditions = node.get('status', {}).get('conditions') or ()
    status = next((c['status'] for c in conditions if c['type'] == 'Ready'), 'False')
    return str(node['metadata']['name']), str(status)
