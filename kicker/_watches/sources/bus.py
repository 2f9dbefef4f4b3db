"""One connection to the system's D-Bus, which never blocks the loop."""

from __future__ import annotations

import collections
import errno
import functools
import itertools
import os
import socket
from collections.abc import Callable

from jeepney import HeaderFields, Message, MessageFlag, MessageType, Parser
from jeepney.auth import BEGIN, make_auth_external
from jeepney.bus import get_bus
from jeepney.bus_messages import message_bus

from ..loop import Loop
from ..probe import ProbeError, cause

# The system bus refuses a connection's calls beyond 128 that await their replies.
_MAX_CALLS = 64

OnReply = Callable[[Message], None]


class Bus:
    """Calls back with replies and signals in the order of their arrival, until it is lost.

    Raises:
        OSError: if the bus is not there.
    """

    def __init__(self, loop: Loop, on_signal: OnReply, on_lost: Callable[[str], None]) -> None:
        self._loop = loop
        self._on_signal = on_signal
        self._on_lost = on_lost
        self._parser = Parser()
        self._serials = itertools.count(1)
        self._unsent: collections.deque[tuple[Message, OnReply]] = collections.deque()
        self._awaited: dict[int, OnReply] = {}
        self._greeting: bytes | None = b''  # None once the bus has accepted us.
        self._socket = _connect()
        self._closed = False
        loop.add_reader(self._socket.fileno(), self._read)
        self.call(message_bus.Hello())

    def call(self, message: Message, on_reply: OnReply = lambda reply: None) -> None:
        message.header.flags |= MessageFlag.no_auto_start
        self._unsent.append((message, on_reply))
        self._send()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._loop.remove_reader(self._socket.fileno())
            self._socket.close()

    def _send(self) -> None:
        while self._unsent and self._greeting is None and len(self._awaited) < _MAX_CALLS:
            message, on_reply = self._unsent.popleft()
            serial = next(self._serials)
            self._awaited[serial] = on_reply
            try:
                self._socket.sendall(message.serialise(serial))
            except OSError as error:
                # Not from here: the caller is in the middle of something.
                self._loop.after(0, functools.partial(self._lose, cause(error)))
                return

    def _read(self) -> None:
        try:
            messages = self._receive()
        except BlockingIOError:
            return
        except Exception as error:  # jeepney raises all sorts on junk.
            self._lose(cause(error))
            return
        for message in messages:
            if self._closed:
                return
            if message.header.message_type is MessageType.signal:
                self._on_signal(message)
            elif on_reply := self._awaited.pop(
                message.header.fields.get(HeaderFields.reply_serial, 0), None
            ):
                on_reply(message)
        self._send()

    def _receive(self) -> list[Message]:
        data = self._socket.recv(64 * 1024)
        if not data:
            raise ProbeError('connection closed')
        if self._greeting is None:
            return self._parser.feed(data)
        self._greeting += data
        if not b'OK '.startswith(self._greeting[:3]) or len(self._greeting) > 512:
            raise ProbeError('authentication refused')
        if self._greeting.endswith(b'\r\n'):
            self._greeting = None
            self._socket.sendall(BEGIN)
        return []

    def _lose(self, why: str) -> None:
        if not self._closed:
            self.close()
            self._on_lost(why)


def error_of(reply: Message) -> str | None:
    """Return the name of the error, if the reply is one."""
    return reply.header.fields.get(HeaderFields.error_name)


def _connect() -> socket.socket:
    try:
        address = get_bus('SYSTEM')
    except (RuntimeError, ValueError):
        raise OSError(errno.EINVAL, 'DBUS_SYSTEM_BUS_ADDRESS names no Unix socket') from None
    if 'DBUS_SYSTEM_BUS_ADDRESS' not in os.environ:
        address = '/run/dbus/system_bus_socket'  # jeepney goes by way of /var/run.
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    try:
        connection.connect(address)
        connection.sendall(b'\0' + make_auth_external())
    except OSError:
        connection.close()
        raise
    return connection
