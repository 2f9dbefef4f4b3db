"""Follows Kubernetes objects: a list, then a stream of changes from that list's version.

A healthy stream can be silent, and a stream stays open while etcd is down. So every probe asks
something that needs etcd, and continues the stream on that same new connection.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from ..._reading import Reading
from ..base import Host, Probe, ProbeError, TooLargeError
from ..http.client import MAX_BODY, Client, expected_of, parse_json
from .api_server import RETRY_INTERVAL, ApiServer
from .kubeconfig import Access

# A Node or a pod is 5 to 20 KiB of JSON. Small pages keep a big cluster from swelling the daemon.
_PAGE = 50
_MAX_PAGE_BYTES = 4 * MAX_BODY
# Listing a large cluster is expensive, so while its stream works only every so many probes do.
_LIST_EVERY = 10
# The next probe should replace a stream before the server ends it.
_STREAM_SLACK = 30
# With no right to watch, wait this many times as long as a list took before the next one.
_POLL_FACTOR = 10

# Each object's name, and the one word or phrase that is kept of it.
Summaries = dict[str, str]


class Selection(NamedTuple):
    """What one list and its stream cover."""

    query: Mapping[str, str]
    namespace: str = ''


@dataclasses.dataclass
class _View:
    access: Access
    selection: Selection
    objects: Summaries
    version: str
    resumes: int = 0
    streamed: bool = False
    """Whether a stream keeps it current."""


class ObjectsProbe(Probe):
    """A subclass says which objects to follow, what to keep of each, and what they amount to."""

    pushed = True
    plans_retries = True
    judge_gap = 0.0
    """Seconds between two judgements of pushed changes, since each reads every object."""

    def __init__(self, host: Host, path: str, period: float, resource: str, most: int) -> None:
        self._api = ApiServer(host, path)
        super().__init__(host, self._api.subject)
        self._resource, self._most = resource, most
        self._stream_seconds = math.ceil(period) + _STREAM_SLACK
        self._views: list[_View] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._stale = False  # Whether one of the streams has ended.
        self._push_due: asyncio.Task[None] | None = None
        self._stream_ended = self._pushed_at = -math.inf
        self._list_seconds = 0.0
        self._paging = False
        self._retry = True

    def select(self, own_node: str) -> Sequence[Selection]:
        raise NotImplementedError

    def summarise(self, item: Any) -> tuple[str, str]:
        raise NotImplementedError

    def judge(self, own_node: str, objects: Summaries) -> Reading:
        raise NotImplementedError

    async def read(self) -> Reading:
        known = [] if self.host.checking else [view for view in self._views if view.streamed]
        self._stop_streams()  # First, or an event could be followed by an older list.
        self.eager, self._retry, self._paging = True, True, False
        access = await self._api.load()
        began, views = time.monotonic(), list[_View]()
        with contextlib.ExitStack() as cleanup:
            clients: list[Client] = []
            for selection in self.select(access.node_name):
                clients.append(cleanup.enter_context(self._api.client(access)))
                old = next(
                    (v for v in known if (v.access, v.selection) == (access, selection)), None
                )
                room = self._most - sum(len(view.objects) for view in views)
                views.append(await self._list(clients[-1], access, selection, old, room))
            reading = self._judge(views)
            cleanup.pop_all()
        self._views, self._list_seconds = views, time.monotonic() - began
        for client, view in zip(clients, views, strict=True):
            self._tasks.append(self.host.spawn(self._listen(client, view)))
            self._tasks[-1].add_done_callback(lambda _, client=client: client.close())
        self.eager = self._retry = False
        return reading

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, TimeoutError) and self._paging:
            late = f'did not list the {self._resource} within {self.host.timeout:g} s'
            error = TooLargeError(f'{self._api.subject} {late}')
        if isinstance(error, TooLargeError):
            self.eager = self._retry = False
        if isinstance(error, OSError):
            return self._api.explain(error, 'unknown')
        return super().failed(error)

    def interval(self, ready: bool) -> float:
        return self._api.retry_interval if self._retry else math.inf

    async def _list(
        self, client: Client, access: Access, selection: Selection, known: _View | None, room: int
    ) -> _View:
        """List the objects, or ask for just one if the known view can be resumed."""
        resume = known and known.resumes < _LIST_EVERY
        query, subject = {'limit': '1' if resume else str(_PAGE)}, self._api.subject
        objects: Summaries = {}
        expired = False
        while True:
            status = await client.request(self._target(access, selection, query))
            if status == 410 and not expired:  # etcd was compacted between two pages.
                query, objects, expired = {'limit': query['limit']}, {}, True
                continue
            if status == 400:
                raise ProbeError(f'{subject} does not understand the selector')
            if status != 200:
                where = f' in {selection.namespace}' if selection.namespace else ''
                raise self._api.error_for(status, f'list {self._resource}{where}')
            with expected_of(subject):
                page = parse_json(await client.read_all(_MAX_PAGE_BYTES), subject)
                objects.update(self.summarise(item) for item in page['items'] or ())
                if len(objects) > room:
                    raise TooLargeError(
                        f'{subject} listed more than {self._most} {self._resource}'
                    )
                query['continue'] = page['metadata'].get('continue')
                if not query['continue']:  # That is all of them, even if only one was asked for.
                    version = str(page['metadata']['resourceVersion'])
                    return _View(access, selection, objects, version)
            if known and resume:
                return dataclasses.replace(known, resumes=known.resumes + 1, streamed=False)
            self._paging = True

    async def _listen(self, client: Client, view: _View) -> None:
        query = {'watch': '1', 'resourceVersion': view.version, 'allowWatchBookmarks': 'true'}
        query['timeoutSeconds'] = str(self._stream_seconds)
        status = 0
        with contextlib.suppress(OSError, ProbeError), expected_of(self.subject):
            status = await client.request(self._target(view.access, view.selection, query))
            if status == 200:
                view.streamed, rest = True, b''
                while len(rest) <= MAX_BODY and (chunk := await client.read()):
                    *lines, rest = (rest + chunk).split(b'\n')
                    for line in lines:
                        self._apply(parse_json(line, self.subject), view)
        view.streamed, self._stale = False, True
        # Probe at once, unless streams end as soon as they begin. Then poll.
        before, self._stream_ended = self._stream_ended, time.monotonic()
        if status == 403:
            self.host.hint(max(RETRY_INTERVAL, _POLL_FACTOR * self._list_seconds))
        else:
            self.host.hint(
                0.0 if self._stream_ended - before > 2 * RETRY_INTERVAL else RETRY_INTERVAL
            )

    def _apply(self, event: Any, view: _View) -> None:
        if event['type'] == 'ERROR':
            raise ProbeError('the stream has expired')
        view.version = str(event['object']['metadata']['resourceVersion'])
        if event['type'] != 'BOOKMARK':
            name, summary = self.summarise(event['object'])
            before = view.objects.pop(name, None)
            if event['type'] != 'DELETED':
                view.objects[name] = summary
            if view.objects.get(name) != before and not self._push_due:
                if (delay := self._pushed_at + self.judge_gap - time.monotonic()) <= 0:
                    self._push()
                else:
                    self._push_due = self.host.spawn(self._push_later(delay))

    async def _push_later(self, delay: float) -> None:
        await asyncio.sleep(delay)
        self._push_due = None
        self._push()

    def _push(self) -> None:
        self._pushed_at = time.monotonic()
        if not self._stale:  # Or else a probe is due.
            try:
                self.host.push(self._judge(self._views))
            except TooLargeError:
                self.host.hint()

    def _judge(self, views: Sequence[_View]) -> Reading:
        objects: Summaries = {}
        for view in views:
            objects.update(view.objects)
        return self.judge(views[0].access.node_name, objects)

    def _stop_streams(self) -> None:
        for task in filter(None, [*self._tasks, self._push_due]):
            task.cancel()
        self._views, self._tasks, self._push_due, self._stale = [], [], None, False

    def _target(self, access: Access, selection: Selection, query: dict[str, str]) -> str:
        scope = f'namespaces/{selection.namespace}/' if selection.namespace else ''
        parameters = urlencode({**selection.query, **query})
        return access.target(f'/api/v1/{scope}{self._resource}?{parameters}')
