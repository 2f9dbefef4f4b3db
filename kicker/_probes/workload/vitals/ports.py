"""Learns which ports the workload keeps open, and tells which of them are closed. No I/O."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any

from ...._watches.workload_lists import Fault
from .absence import Absence, Intent, unintended
from .owners import Socket, is_indirect, may_be_a_server, owner_of
from .processes import KERNEL
from .services import LASTING, Owner, Services

# A reload may close a port and open it again.
CONFIRM = 0.5
_MAX_PORTS = 4096
# After a loss, look this often and for this long, to learn soon whether the charm did it.
_QUICK_GAP, _QUICK_FOR = 0.25, 2.0

_Key = tuple[Owner, str]


@dataclasses.dataclass(slots=True)
class _Port:
    ephemeral_pid: int | None
    """For a port that the kernel may have picked, the process that held it."""
    indirect: bool
    shared_with: list[str]
    """The other units with this port, on other addresses, as systemd-resolved has 53."""
    lost: bool = False
    replaceable: bool = False
    """The charm has stopped its service since, so any other port of that service will do."""


class Ports:
    """The ports of one protocol."""

    def __init__(
        self, services: Services, ephemeral: range, is_alive: Callable[[int], bool]
    ) -> None:
        self._services = services
        self._ephemeral = ephemeral
        self._is_alive = is_alive
        self._ports: dict[_Key, _Port] = {}
        self._missing: dict[_Key, Absence] = {}
        self._unseen_since_boot: set[_Key] = set()
        self.holders: dict[int, Owner] = {}
        """The processes that hold the ports now."""
        self.holder_wanted: list[Socket] = []
        self.compare_at = math.inf
        """When a socket will have lasted, so that `compare` is due although nothing changed."""
        self.version = 0
        """Differs whenever `saved` may."""

    def __len__(self) -> int:
        return len(self._ports)

    def saved(self) -> list[list[Any]]:
        return [
            [*owner, name, p.ephemeral_pid, p.indirect, p.shared_with, p.lost, p.replaceable]
            for (owner, name), p in self._ports.items()
        ]

    def restore(self, saved: list[list[Any]], *, rebooted: bool) -> None:
        for service, program, name, pid, indirect, shared_with, lost, replaceable in saved:
            if _number(name) and (pid is None or not rebooted):
                port = _Port(pid and int(pid), bool(indirect), [*map(str, shared_with)])
                port.lost, port.replaceable = bool(lost), bool(replaceable)
                self._ports[Owner(str(service), str(program)), str(name)] = port
        self._unseen_since_boot = set(self._ports) if rebooted else set()

    def compare(self, sockets: Iterable[Socket], now: float, ask: Callable[[], Intent]) -> None:
        """Take the sockets that are open now. `ask` is about the time since the last look."""
        by_name: dict[str, list[Socket]] = collections.defaultdict(list)
        for socket in sockets:
            by_name[socket.listener.name].append(socket)
        self.holders = {}
        for name, group in by_name.items():
            self._learn(name, group)
        self._drop_handed_over(by_name)
        for key, port in self._ports.items():
            if self._is_open(key, port, by_name.get(key[1], [])):
                self._see(key, port)
            elif port.lost:
                self._missing.setdefault(key, Absence(now, unintended))
            elif key not in self._missing:
                # Hooks run after every boot, and are not why a port did not come back.
                intent = unintended if key in self._unseen_since_boot else ask()
                self._missing[key] = Absence(now + CONFIRM, intent)
        everything = [socket for group in by_name.values() for socket in group]
        self._drop_replaced(everything)
        self._drop_moved(everything)
        self._plan(everything, now)

    def advance(self, now: float) -> float:
        """Judge the ports that are missing, and return when to look again for their sake."""
        due = math.inf
        for key, absence in list(self._missing.items()):
            port, verdict = self._ports[key], absence.verdict(now)
            is_same_run = self._services.is_settled(key[0], absence.confirmed_at)
            if self._has_ended(key[0], port) or (verdict == 'intended' and is_same_run):
                self._drop(key)
            elif verdict == 'intended':  # It closed as its service stopped.
                self._missing[key] = Absence(now + CONFIRM, unintended)
                self._allow_move(key)
            elif verdict == 'lost' and not port.lost:
                port.lost = True
                self.version += 1
            elif verdict is None and now < absence.confirmed_at + _QUICK_FOR:
                due = min(due, max(absence.confirmed_at, now + _QUICK_GAP))
        return due

    def faults(self, now: float) -> list[Fault]:
        return [
            Fault(kind='port', service=owner.service, subject=name, reason=_closed(owner, name))
            for owner, name in sorted(self._missing, key=lambda key: (key[0], _number(key[1])))
            if self._is_fault((owner, name), now)
        ]

    def expects(self, owner: Owner, name: str) -> bool:
        return (owner, name) in self._ports

    def programs(self) -> set[str]:
        return {owner.program for owner, _ in self._ports if owner.program}

    def forget(self, name: str) -> bool:
        """Take `80/tcp`, `80`, or an owner. What is still open and lasting is learnt again."""
        keys = [key for key in self._ports if name in (key[0].name, key[1], str(_number(key[1])))]
        for key in keys:
            self._drop(key)
            self.compare_at = -math.inf
        return bool(keys)

    def note_intended_stop(self, service: str) -> None:
        for key in [key for key in self._ports if key[0].name == service]:
            self._allow_move(key)

    def _allow_move(self, key: _Key) -> None:
        """The charm may have moved the port, but a server that then listens on none is broken."""
        port = self._ports[key]
        if key[0].service and key[1].endswith('/tcp') and not port.indirect:
            port.replaceable = True
            self.version += 1
        else:  # Where it has moved to may not be seen.
            self._drop(key)
        self.compare_at = -math.inf

    def _is_fault(self, key: _Key, now: float) -> bool:
        port = self._ports[key]
        lost_at = self._missing[key].confirmed_at if port.indirect else -math.inf
        return port.lost and self._services.is_settled(key[0], now, indirect_loss=lost_at)

    def _is_opened_late(self, socket: Socket, owner: Owner) -> bool:
        service = self._services.running.get(owner.service)
        is_late = service is not None and socket.first_seen > service.started + LASTING
        return is_late and not socket.was_there

    def _learn(self, name: str, group: list[Socket]) -> None:
        for socket in group:
            owner = owner_of(socket, self._services)
            if owner is None or not (holder := socket.holder) or holder.is_socket_unit:
                continue
            is_ephemeral = socket.listener.port in self._ephemeral
            if holder == KERNEL and (is_ephemeral and socket.listener.protocol == 'tcp'):
                continue  # An NFS mount has one.
            if is_ephemeral and self._is_opened_late(socket, owner):
                continue  # It serves one transfer, as in passive FTP.
            if holder == KERNEL and any((each, name) in self._ports for each in self._makers()):
                continue  # The guess at its one-shot may be another by now.
            if socket.has_lasted:
                others = sorted(
                    {each.holder.unit for each in group if each.holder} - {holder.unit}
                )
                port = _Port(holder.pid if is_ephemeral else None, is_indirect(holder), others)
                self._add((owner, name), port)
            if holder.pid and (owner, name) in self._ports:
                self.holders[holder.pid] = owner

    def _makers(self) -> list[Owner]:
        return [Owner(), *map(Owner, self._services.one_shots)]

    def _add(self, key: _Key, port: _Port) -> None:
        if self._ports.get(key) == port:
            return
        if key not in self._ports and len(self._ports) >= _MAX_PORTS:
            running = self._services.running
            gone = (each for each in self._missing if each[0].service not in running)
            if not (oldest := next(gone, None)):
                return
            self._drop(oldest)
        self._ports[key] = port
        self.version += 1

    def _drop_handed_over(self, by_name: dict[str, list[Socket]]) -> None:
        """A port that has lasted with a new owner is no longer expected of the old one."""
        counts = collections.Counter(name for _, name in self._ports)
        for owner, name in [key for key in self._ports if counts[key[1]] > 1]:
            group, port = by_name.get(name, []), self._ports[owner, name]
            heirs = [each for each in group if _unit(each) not in port.shared_with]
            owners = {owner_of(each, self._services) for each in heirs}
            if heirs and owner not in owners and all(each.has_lasted for each in heirs):
                self._drop((owner, name))

    def _is_open(self, key: _Key, port: _Port, sockets: list[Socket]) -> bool:
        units = set(map(_unit, sockets)).difference(port.shared_with)
        if port.shared_with and (port.lost or key in self._unseen_since_boot):
            units.discard(None)  # A socket with no holder yet may be the other unit's.
        return bool(units)

    def _see(self, key: _Key, port: _Port) -> None:
        self._missing.pop(key, None)
        self._unseen_since_boot.discard(key)
        if port.lost:
            port.lost = False
            self.version += 1

    def _drop(self, key: _Key) -> None:
        del self._ports[key]
        self._missing.pop(key, None)
        self._unseen_since_boot.discard(key)
        self.version += 1

    def _has_ended(self, owner: Owner, port: _Port) -> bool:
        """A service's next run, or its next child, gets another port from the kernel."""
        pid = port.ephemeral_pid
        return bool(owner.service and pid and not self._is_alive(pid))

    def _missing_ephemeral(self) -> list[_Key]:
        return [key for key in self._missing if self._ports[key].ephemeral_pid is not None]

    def _drop_replaced(self, sockets: list[Socket]) -> None:
        if missing := self._missing_ephemeral():
            renewed = {
                owner
                for each in sockets
                if each.listener.port in self._ephemeral
                and (owner := owner_of(each, self._services))
                and (owner, each.listener.name) not in self._ports
            }
            for key in missing:
                if key[0] in renewed:
                    self._drop(key)

    def _drop_moved(self, sockets: list[Socket]) -> None:
        if missing := [key for key in self._missing if self._ports[key].replaceable]:
            listening = {owner_of(each, self._services) for each in sockets}
            for key in missing:
                if key[0] in listening:
                    self._drop(key)

    def _may_have_moved(self, key: _Key) -> bool:
        """That includes a port whose verdict is awaited, so that it is no fault meanwhile."""
        port = self._ports[key]
        return key[0].service in self._services.running and (port.replaceable or not port.lost)

    def _plan(self, sockets: list[Socket], now: float) -> None:
        """Searching /proc is costly, so a young socket's holder is wanted only for a reason."""
        names = {name for _, name in self._ports}
        may_replace = self._ephemeral if self._missing_ephemeral() else ()
        any_matters = any(map(self._may_have_moved, self._missing))
        self.holder_wanted, self.compare_at = [], math.inf
        for socket in sockets:
            listener = socket.listener
            if socket.has_lasted:
                continue
            if not may_be_a_server(listener, self._services):
                continue
            matters = any_matters or listener.name in names or listener.port in may_replace
            if now >= socket.lasts_at or (matters and not socket.holder):
                self.holder_wanted.append(socket)
            else:
                self.compare_at = min(self.compare_at, socket.lasts_at)


def describe(name: str) -> str:
    """Say `port 80` for `80/tcp`."""
    return f'{"UDP port" if name.endswith("/udp") else "port"} {_number(name)}'


def _closed(owner: Owner, name: str) -> str:
    return f'{describe(name)}{owner.name and f" of {owner.name}"} is closed'


def _number(name: str) -> int:
    return int(name.partition('/')[0])


def _unit(socket: Socket) -> str | None:
    return socket.holder.unit if socket.holder else None
