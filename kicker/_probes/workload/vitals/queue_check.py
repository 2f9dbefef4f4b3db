"""Follows the accept queues that have clients in them."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Iterable

from ...._text import one_line
from ...._watches.workload_lists import Fault
from ...network import sock_diag
from .background import Background
from .owners import Socket, owner_of
from .ports import Ports, describe
from .processes import KERNEL
from .queues import Queue
from .services import LASTING, Owner, Services
from .sockets import Sockets

# Each costs a walk of the machine's connections.
_MAX_QUEUES = 16


class QueueCheck:
    """The queues of one protocol. The listeners of one port, as with SO_REUSEPORT, share one."""

    def __init__(
        self, services: Services, sockets: Sockets, ports: Ports, background: Background
    ) -> None:
        self._services = services
        self._sockets = sockets
        self._ports = ports
        self._background = background
        self._queues: dict[str, Queue] = {}
        self._owners: dict[str, Owner] = {}
        self._forgotten: set[str] = set()  # Until they move.

    def saved(self) -> dict[str, list[str]]:
        stuck = sorted(name for name, queue in self._queues.items() if queue.is_stuck)
        return {'stuck': stuck, 'forgotten': sorted(self._forgotten)}

    def restore(self, saved: dict[str, list[str]]) -> None:
        self._queues = {name: Queue(-math.inf, is_stuck=True) for name in saved['stuck']}
        self._forgotten = set(saved['forgotten'])

    def look(self, now: float) -> float:
        """Return when to look again, if that is sooner than usual. Call `sockets.look` first."""
        groups: dict[str, list[Socket]] = {}
        for socket in self._sockets.with_queue:
            groups.setdefault(socket.listener.name, []).append(socket)
        self._forgotten &= groups.keys()
        before, self._queues, self._owners = self._queues, {}, {}
        unknown: list[Socket] = []
        for name, group in groups.items():
            queue, length = before.get(name), sum(each.listener.queued for each in group)
            if queue is None or length < queue.length:
                queue = Queue(now)
            queue.length, socket = length, group[0]
            if _needs_holder(socket, now):
                unknown += [socket] if now >= queue.list_at else []
            elif not self._judged_owner(socket, now):
                continue
            if owner := self._judged_owner(socket, now):
                self._owners[name] = owner
            if name not in self._forgotten and len(self._queues) < _MAX_QUEUES:
                self._queues[name] = queue
                if now >= queue.list_at:
                    self._list_clients(socket.listener, queue)
        if unknown:
            self._sockets.find_holders(unknown, now, 'queues')
        times = (queue.list_at for queue in self._queues.values() if not queue.is_stuck)
        return min((each for each in times if each > now), default=math.inf)

    def faults(self, frozen: Iterable[Owner]) -> list[Fault]:
        return [
            Fault(kind='queue', service=owner.service, subject=one_line(name), reason=reason)
            for name, owner in self._stuck()
            if owner not in frozen
            and (reason := f'{self._describe(name)} of {owner.name} is not accepting connections')
        ]

    def forget(self, name: str) -> bool:
        """Some listeners never accept, such as one that only serves as a lock."""
        names = {
            each
            for each, owner in self._stuck()
            if name in (one_line(each), each.removesuffix('/tcp'), owner.name)
        }
        self._forgotten |= names
        for each in names:
            del self._queues[each]
        return bool(names)

    def _stuck(self) -> list[tuple[str, Owner]]:
        return sorted(
            (name, self._owners[name])
            for name, queue in self._queues.items()
            if queue.is_stuck and name in self._owners
        )

    def _describe(self, name: str) -> str:
        return describe(name) if self._sockets.protocol == 'tcp' else f'socket {one_line(name)}'

    def _judged_owner(self, socket: Socket, now: float) -> Owner | None:
        """A server that has just started may listen long before it accepts."""
        owner = owner_of(socket, self._services) if socket.holder != KERNEL else None
        if owner is None or not self._services.is_settled(owner, now):
            return None
        is_expected = self._ports.expects(owner, socket.listener.name)
        is_old = now >= socket.lasts_at or (socket.was_there and bool(owner.service))
        return owner if is_expected or is_old else None

    def _list_clients(self, listener: sock_diag.Listener, queue: Queue) -> None:
        self._background.start(
            f'clients of {listener.name}',
            functools.partial(sock_diag.clients, listener),
            lambda clients: queue.take(clients, time.monotonic()),
        )


def _needs_holder(socket: Socket, now: float) -> bool:
    """A socket unit's service may have started since the last search."""
    holder = socket.holder
    return holder is None or (holder.pid == 1 and now >= socket.holder_found + LASTING)
