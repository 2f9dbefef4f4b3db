"""Asks the kernel for listening sockets and their accept queues, as sock_diag(7) describes."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from .netlink_messages import attributes, dump, entries

Protocol = Literal['tcp', 'udp', 'unix']

_INET_REQUEST = struct.Struct('=BBBxIH46x')  # Family, protocol, extensions, states, port.
_INET = struct.Struct('=xB2xH38xQ4xI4xII')  # State, port, cookie, queue, user, inode.
# Family, address, interface, and the accept queue's length and limit.
_INET_LISTENER = struct.Struct('=B7x16s16xI12xII8x')
_UNIX_REQUEST = struct.Struct('=B3xI4xI8x')  # Family, states, attributes wanted.
_UNIX = struct.Struct('=2xBxI8x')  # State, inode.
# Milliseconds since data was sent and received, and the data segments received and sent.
_TCP_INFO = struct.Struct('=44xI4xI96xII')
_NUMBER = struct.Struct('=I')

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20
_ESTABLISHED, _UNCONNECTED, _CLOSE_WAIT, _LISTEN = 1, 7, 8, 10
_INET_DIAG_INFO, _INET_DIAG_SKV6ONLY = 2, 11
_UNIX_NAME, _UNIX_PENDING, _UNIX_QUEUE = 0, 3, 4

# A response that was last added to this long ago is not being streamed.
_STREAMING_MS = 2000
_MAX_ACCEPTED = 64


class Listener(NamedTuple):
    protocol: Protocol
    name: str
    """Such as `80/tcp`, or the path of a Unix socket."""
    port: int
    inode: int
    user: int
    queued: int
    """How many connections wait to be accepted."""


class Binding(NamedTuple):
    """Where one TCP socket listens."""

    address: bytes
    takes_ipv4: bool
    """Whether it is an IPv6 socket that is not limited to IPv6."""
    is_tied_to_interface: bool
    is_full: bool


class Clients(NamedTuple):
    """The connections of one port or path, at one moment."""

    waiting: frozenset[int]
    """Those in the accept queue that can be told apart."""
    departed: int
    """How many more are in it. The kernel no longer lists a client that has reset."""
    accepted: frozenset[int] | None
    """None if there are many."""
    is_held_by_client: bool = False
    """Whether one that was accepted is being sent to or read from, or has yet to say anything."""


class ListenerTable:
    """Lists one protocol's listeners. For TCP, the kernel does not walk the connections."""

    def __init__(self, protocol: Protocol) -> None:
        self._protocol: Protocol = protocol
        self._requests = _listener_requests(protocol)
        self._kernel: socket.socket | None = None
        self._answer: list[bytes] = []
        self._listeners: list[Listener] = []

    def read(self) -> list[Listener]:
        """Return the same list for as long as the answer is the same. It does not block."""
        try:
            kernel = self._kernel = self._kernel or _open()
            answer = [
                data
                for each in self._requests
                for data in dump(kernel, _SOCK_DIAG_BY_FAMILY, each)
            ]
            if answer != self._answer:
                self._listeners = [_listener(self._protocol, each) for each in entries(answer)]
                self._answer = answer
        except OSError:
            self.close()
            raise
        return self._listeners

    def close(self) -> None:
        if self._kernel:
            self._kernel.close()
            self._kernel = None


def bindings(port: int) -> list[Binding]:
    """List a TCP port's listeners. It does not block, and the kernel walks no connections."""
    with _open() as kernel:
        requests = _inet_requests(socket.IPPROTO_TCP, _bits(_LISTEN), port)
        return [_binding(entry) for entry in _ask(kernel, requests)]


def clients(listener: Listener) -> Clients:
    """Call it in a thread: the kernel walks every connection of the machine."""
    with _open() as kernel:
        if listener.protocol == 'unix':
            return _unix_clients(kernel, listener)
        return _tcp_clients(kernel, listener.port)


def _open() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)


def _ask(kernel: socket.socket, requests: list[bytes]) -> Iterator[bytes]:
    for request in requests:
        yield from entries(dump(kernel, _SOCK_DIAG_BY_FAMILY, request))


def _bits(*numbers: int) -> int:
    return sum(1 << each for each in numbers)


def _inet_requests(protocol: int, states: int, port: int = 0, extensions: int = 0) -> list[bytes]:
    return [
        _INET_REQUEST.pack(family, protocol, extensions, states, socket.htons(port))
        for family in (socket.AF_INET, socket.AF_INET6)
    ]


def _listener_requests(protocol: Protocol) -> list[bytes]:
    if protocol == 'unix':
        return [_UNIX_REQUEST.pack(socket.AF_UNIX, _bits(_LISTEN), _bits(_UNIX_NAME, _UNIX_QUEUE))]
    if protocol == 'udp':
        return _inet_requests(socket.IPPROTO_UDP, _bits(_UNCONNECTED))
    return _inet_requests(socket.IPPROTO_TCP, _bits(_LISTEN))


def _listener(protocol: Protocol, entry: bytes) -> Listener:
    if protocol == 'unix':
        fields = dict(attributes(entry[_UNIX.size :]))
        (queued,) = _NUMBER.unpack_from(fields[_UNIX_QUEUE])
        return Listener(protocol, _path(fields), 0, _UNIX.unpack_from(entry)[1], 0, queued)
    _, port, _, queued, user, inode = _INET.unpack_from(entry)
    port, queued = socket.ntohs(port), queued if protocol == 'tcp' else 0
    return Listener(protocol, f'{port}/{protocol}', port, inode, user, queued)


def _binding(entry: bytes) -> Binding:
    family, address, interface, queued, limit = _INET_LISTENER.unpack_from(entry)
    takes_ipv4 = dict(attributes(entry[_INET.size :])).get(_INET_DIAG_SKV6ONLY) == b'\0'
    packed = address[:4] if family == socket.AF_INET else address
    return Binding(packed, takes_ipv4, bool(interface), queued > limit)


def _path(fields: dict[int, bytes]) -> str:
    return os.fsdecode(fields.get(_UNIX_NAME, b'').rstrip(b'\0').replace(b'\0', b'@'))


def _tcp_clients(kernel: socket.socket, port: int) -> Clients:
    states, info = _bits(_LISTEN, _ESTABLISHED, _CLOSE_WAIT), _bits(_INET_DIAG_INFO - 1)
    waiting: set[int] = set()
    accepted: set[int] = set()
    length, is_held_by_client = 0, False
    for entry in _ask(kernel, _inet_requests(socket.IPPROTO_TCP, states, port, info)):
        state, _, cookie, queued, _, inode = _INET.unpack_from(entry)
        if state == _LISTEN:
            length += queued
        elif not inode:  # `accept` makes the inode.
            waiting.add(cookie)
        elif len(accepted) <= _MAX_ACCEPTED:
            accepted.add(cookie)
            is_held_by_client |= state == _ESTABLISHED and _is_held_by_client(entry, queued)
    return _clients(waiting, length, accepted, is_held_by_client)


def _is_held_by_client(entry: bytes, unread: int) -> bool:
    info = dict(attributes(entry[_INET.size :])).get(_INET_DIAG_INFO, b'')
    if len(info) < _TCP_INFO.size:
        return False
    since_sent, since_received, received, sent = _TCP_INFO.unpack_from(info)
    if not (sent or received):  # After a full queue, its request may be resent only in seconds.
        return True
    is_reading = received > 1 and since_received < _STREAMING_MS and not unread
    return is_reading or (sent > 0 and since_sent < _STREAMING_MS)


def _unix_clients(kernel: socket.socket, listener: Listener) -> Clients:
    wanted = _bits(_UNIX_NAME, _UNIX_PENDING)
    request = _UNIX_REQUEST.pack(socket.AF_UNIX, _bits(_LISTEN, _ESTABLISHED), wanted)
    pending: list[int] = []
    accepted: set[int] = set()
    for entry in _ask(kernel, [request]):
        state, inode = _UNIX.unpack_from(entry)
        fields = dict(attributes(entry[_UNIX.size :]))
        if inode == listener.inode:  # Each client's inode, which is 0 once it has closed.
            pending = [each for (each,) in _NUMBER.iter_unpack(fields.get(_UNIX_PENDING, b''))]
        elif state == _ESTABLISHED and inode and _path(fields) == listener.name:
            accepted.add(inode)
    return _clients(set(pending) - {0}, len(pending), accepted, is_held_by_client=False)


def _clients(
    waiting: set[int], length: int, accepted: set[int], is_held_by_client: bool
) -> Clients:
    departed = max(0, length - len(waiting))
    if len(accepted) > _MAX_ACCEPTED:  # A server that takes so many does not wait for any one.
        return Clients(frozenset(waiting), departed, None)
    return Clients(frozenset(waiting), departed, frozenset(accepted), is_held_by_client)
