"""Follows Kubernetes Nodes: a list, then a stream of changes from that list's version.

Silence is also how a healthy stream sounds, and a stream stays open while etcd is down. So every
probe asks something that needs etcd, and continues the stream on that same new connection.
"""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlencode

from ..._reading import Reading
from ..attempt import Attempt, Deadline
from ..probe import Host, ProbeError, TooLargeError
from .kube import RETRY_INTERVAL, KubeProbe
from .kubeconfig import Access
from .web import MAX_BODY, Client, expected_of, parse_json

# A Node is 5 to 20 KiB of JSON. Small pages keep a large cluster from swelling the daemon.
_PAGE = 50
_MAX_PAGE_BYTES = 4 * MAX_BODY
# The most that Kubernetes supports.
_MAX_NODES = 5000
# Listing a large cluster is dear, so while its stream is well only every so many probes do.
_LIST_EVERY = 10
# The next probe should replace a stream before the server ends it.
_STREAM_SLACK = 30

# Each Node's name, and the status of its Ready condition: True, False or Unknown.
Nodes = dict[str, str]
Query = dict[str, str]


class _View(NamedTuple):
    access: Access
    nodes: Nodes
    version: str


class NodesProbe(KubeProbe):
    def __init__(
        self,
        host: Host,
        path: str,
        period: float,
        query: Callable[[Access], Query],
        judge: Callable[[Access, Nodes], Reading],
    ) -> None:
        super().__init__(host, path)
        self._stream_seconds = math.ceil(period) + _STREAM_SLACK
        self._query = query
        self._judge = judge
        self._view: _View | None = None
        self._stream: Deadline | None = None
        self._stream_lane = host.lane()
        self._streaming = self._too_large = False
        self._resumed = 0
        self._ended = -math.inf
        self._spare: Client | None = None  # The list's connection, until the stream takes it.

    def begin(self, attempt: Attempt) -> None:
        resume = self._streaming and not attempt.fresh and self._resumed < _LIST_EVERY
        self._resumed = self._resumed + 1 if resume else 0
        view = self._view if resume else None
        # First, or an event could be followed by a list that is older than it.
        self._end_stream()
        self.eager, self._too_large = True, False

        def on_view(view: _View) -> None:
            self.eager = False  # From here on the stream tells.
            reading = self._judge(view.access, view.nodes)
            self._start_stream(view)
            attempt.finish(reading)

        attempt.run(self.lane, functools.partial(self._look, view), on_view)

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, TooLargeError):
            self.eager, self._too_large = False, True
        return super().failed(error)

    def interval(self, ready: bool) -> float:
        return math.inf if self._stream or self._too_large else super().interval(False)

    def close(self) -> None:
        self._end_stream()
        super().close()

    def release(self) -> None:
        super().release()
        if self._spare:
            self._spare.close()

    def _look(self, known: _View | None, attempt: Attempt) -> _View:
        access = self.load(attempt)
        if self._spare:
            self._spare.close()
        client = self._spare = self.client(access)
        resume = known is not None and known.access == access
        query = {**self._query(access), 'limit': '1' if resume else str(_PAGE)}
        nodes: Nodes = {}
        while len(nodes) <= _MAX_NODES:
            status, body = client.get(self._url(access, query), attempt, limit=_MAX_PAGE_BYTES)
            if status == 400:
                raise ProbeError(f'{self.subject} does not understand the selector')
            if status != 200:
                raise self.refusal(status, 'list nodes')
            with expected_of(self.subject):
                page = parse_json(body, self.subject)
                nodes.update(_summary(node) for node in page['items'] or ())
                query['continue'] = page['metadata'].get('continue')
                if not query['continue']:  # That is all of them, even if one was all we asked for.
                    return _View(access, nodes, str(page['metadata']['resourceVersion']))
            if known and resume:
                return known
        raise TooLargeError(f'{self.subject} listed more than {_MAX_NODES} nodes')

    def _url(self, access: Access, query: Query) -> str:
        return self.target(access, f'/api/v1/nodes?{urlencode(query)}')

    def _start_stream(self, view: _View) -> None:
        client, self._spare = self._spare, None
        assert client
        self._view = view
        stream = self._stream = Deadline(self._stream_seconds + _STREAM_SLACK)

        def follow() -> None:
            with contextlib.closing(client), contextlib.suppress(OSError, ProbeError):
                for event in self._events(client, view, stream):
                    self.host.loop.post(functools.partial(self._on_event, stream, *event))

        def on_end() -> None:
            if stream is self._stream:
                self._end_stream()
                # At once, unless streams end as they begin: then this is a poll.
                now = time.monotonic()
                self.host.hint(0.0 if now - self._ended > 2 * RETRY_INTERVAL else RETRY_INTERVAL)
                self._ended = now

        self._stream_lane.run(follow, on_end)

    def _end_stream(self) -> None:
        if self._stream:
            self._stream.end()
        self._stream, self._streaming = None, False

    def _events(
        self, client: Client, view: _View, stream: Deadline
    ) -> Iterator[tuple[str, str, str, str]]:
        """Yield each event's type, version, name and status, until anything at all goes wrong."""
        query = {
            **self._query(view.access),
            'watch': '1',
            'resourceVersion': view.version,
            'allowWatchBookmarks': 'true',
            'timeoutSeconds': str(self._stream_seconds),
        }
        with client.open(self._url(view.access, query), stream) as response:
            if response.status != 200:
                return
            yield 'BOOKMARK', view.version, '', ''
            while line := response.readline(MAX_BODY):
                with expected_of(self.subject):
                    event = parse_json(line, self.subject)
                    kind, node = event['type'], event['object']
                    if kind == 'ERROR':  # Such as an expired version.
                        return
                    name, status = ('', '') if kind == 'BOOKMARK' else _summary(node)
                    version = str(node['metadata']['resourceVersion'])
                yield kind, version, name, status

    def _on_event(self, stream: Deadline, kind: str, version: str, name: str, status: str) -> None:
        if stream is not self._stream or self._view is None:
            return
        self._streaming = True
        view = self._view = self._view._replace(version=version)
        before = view.nodes.get(name)
        if kind == 'DELETED':
            view.nodes.pop(name, None)
        elif kind != 'BOOKMARK':
            view.nodes[name] = status
        if view.nodes.get(name) != before:
            try:
                self.host.push(self._judge(view.access, view.nodes))
            except ProbeError:
                self._end_stream()
                self.host.hint()


def _summary(node: Any) -> tuple[str, str]:
    conditions = node.get('status', {}).get('conditions') or ()
    status = next((c['status'] for c in conditions if c['type'] == 'Ready'), 'False')
    return str(node['metadata']['name']), str(status)
