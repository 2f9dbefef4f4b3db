"""Decides whose a listening socket is, and whether it is the workload's. No I/O."""

from __future__ import annotations

import dataclasses
import math
import re

from ...._text import one_line
from ...network.sock_diag import Listener
from .processes import KERNEL, Holder
from .services import LASTING, Owner, Services

_AGENT = re.compile(r'juju(agent)?d-(machine|unit)-.*\.service')
_CONTAINER = re.compile(r'(docker|libpod|nerdctl)-.*\.scope|docker|libpod_parent')
_POD = re.compile(r'kubepods|/k8s\.io/|cri-containerd')
# Programs that open and close these ports as their users, or their peers, come and go.
_NODE_PORTS, _CEPH_PORTS = range(30000, 32768), range(6800, 7569)
_PASSING_PORTS = {
    **dict.fromkeys(('kube-proxy', 'kubelite', 'k3s-server', 'k3s-agent'), _NODE_PORTS),
    **dict.fromkeys(('ceph-osd', 'ceph-mgr', 'ceph-mds'), _CEPH_PORTS),
    'forkproxy': range(65536),
}
# A server runs these for one transfer, as Galera does.
_RELAYS = ('socat', 'nc', 'ncat')
# Above these, a client may have any UDP port: RPC picks from 512 up. 68 is the DHCP client's.
_UDP_SERVER_PORTS = frozenset(range(1, 512)) - {68}
# A one-shot that became active this near a socket's first sight is taken to have made it.
_SAME_START = 5.0


@dataclasses.dataclass(slots=True)
class Socket:
    listener: Listener
    first_seen: float
    was_there: bool = False
    """Whether it was open when the watch began, so that its age is not known."""
    holder: Holder | None = None
    holder_found: float = -math.inf

    @property
    def lasts_at(self) -> float:
        return self.first_seen + LASTING

    @property
    def has_lasted(self) -> bool:
        """Whether its holder was found after that. A daemon's first process may be long gone."""
        return self.holder_found >= self.lasts_at


def may_be_a_server(listener: Listener, services: Services) -> bool:
    """Whether it is worth the search for its holder."""
    if listener.protocol != 'udp':
        return listener.protocol == 'tcp'
    return listener.port in _UDP_SERVER_PORTS or (not listener.user and bool(services.one_shots))


def owner_of(socket: Socket, services: Services) -> Owner | None:
    """Return None for a socket that is not the workload's."""
    holder, listener = socket.holder, socket.listener
    if holder == KERNEL:
        makers = _makers(socket, services)
        return Owner(makers[0] if len(makers) == 1 else '') if makers else None
    if holder is None or _POD.search(holder.cgroup):
        return None
    if listener.port in _PASSING_PORTS.get(holder.program, ()):
        return None
    if listener.protocol == 'udp' and listener.port not in _UDP_SERVER_PORTS:
        return None
    if (unit := holder.unit) in services.running:
        is_transfer = holder.program in _RELAYS and holder.pid != services.running[unit].main_pid
        return None if is_transfer else Owner(unit)
    is_from_a_hook = _AGENT.fullmatch(unit) and not holder.program.startswith('juju')
    if listener.port and holder.program and (is_from_a_hook or _CONTAINER.fullmatch(unit)):
        return Owner(program=one_line(holder.program))
    return None


def is_indirect(holder: Holder) -> bool:
    """Whether the holder keeps the socket for somebody else, such as a one-shot."""
    is_container = holder.program == 'docker-proxy' or _CONTAINER.fullmatch(holder.unit)
    return holder == KERNEL or bool(is_container)


def _makers(socket: Socket, services: Services) -> list[str]:
    """Return the one-shots that can have made a socket of the kernel."""
    names = [name for name in services.one_shots if not services.running[name].cgroup]
    names = names or list(services.one_shots)
    if not socket.was_there:
        began = services.one_shots
        names = [name for name in names if abs(began[name] - socket.first_seen) < _SAME_START]
    return names
