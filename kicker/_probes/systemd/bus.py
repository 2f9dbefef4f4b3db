"""One connection to the system's D-Bus."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false
# pyright: reportUnknownVariableType=false

from __future__ import annotations

import asyncio
import collections
import contextlib
import os
import re
from collections.abc import AsyncGenerator, Callable
from typing import Any

from jeepney import HeaderFields, Message, MessageFlag, MessageType
from jeepney.auth import BEGIN, Authenticator
from jeepney.bus import get_bus
from jeepney.bus_messages import message_bus
from jeepney.io.asyncio import DBusConnection

from ..._tasks import within
from ..base import ProbeError

# The system bus refuses a connection's calls beyond 128 that await their replies.
_MAX_CALLS = 64
# D-Bus's customary limit on a call.
_CALL_TIMEOUT = 25.0

Reply = asyncio.Future[Any]


@contextlib.asynccontextmanager
async def connect() -> AsyncGenerator[Bus]:
    """Like jeepney's `open_dbus_connection`, which leaks its socket if it fails or times out."""
    address = os.environ.get('DBUS_SYSTEM_BUS_ADDRESS') or 'unix:path=/run/dbus/system_bus_socket'
    reader, writer = await asyncio.open_unix_connection(get_bus(address))
    with contextlib.closing(Bus(DBusConnection(reader, writer))) as bus:
        authenticator = Authenticator()
        for line in authenticator:
            writer.write(line)
            authenticator.feed(await within(_CALL_TIMEOUT, reader.readuntil(b'\n')))
        writer.write(BEGIN)
        bus.call(message_bus.Hello(), tolerate='')
        yield bus


class Bus:
    """Hands out replies and signals in the order they arrived, unlike jeepney's router."""

    def __init__(self, connection: DBusConnection) -> None:
        self._connection = connection
        self._unsent = collections.deque[tuple[Message, str, Reply]]()
        self._awaited: dict[int, tuple[str, Reply, asyncio.TimerHandle]] = {}

    def call(self, message: Message, *, tolerate: str = '.*') -> Reply:
        """Queue a call. The future gives the reply's body, or None for a tolerated error.

        Any other error, or no reply in time, ends `listen`. `close` cancels the future.
        """
        reply = asyncio.get_running_loop().create_future()
        message.header.flags |= MessageFlag.no_auto_start
        self._unsent.append((message, tolerate, reply))
        self._send()
        return reply

    async def listen(
        self, receive: Callable[[str, str, Any], None], kind: MessageType = MessageType.signal
    ) -> None:
        """Pass on the member, path and body of each such message. This ends only by raising."""
        while True:
            message = await self._connection.receive()
            fields = message.header.fields
            if message.header.message_type is kind:
                receive(fields[HeaderFields.member], fields[HeaderFields.path], message.body)
            elif (serial := fields.get(HeaderFields.reply_serial)) in self._awaited:
                tolerate, reply, timer = self._awaited[serial]
                error = fields.get(HeaderFields.error_name)
                if error and not re.fullmatch(tolerate, error):
                    raise ProbeError(error.rpartition('.')[2])
                del self._awaited[serial]
                timer.cancel()
                if not reply.done():
                    reply.set_result(None if error else message.body)
                self._send()
                await asyncio.sleep(0)  # The caller acts on the reply before any later signal.

    def close(self) -> None:
        self._connection.writer.transport.abort()
        for _, reply, timer in self._awaited.values():
            reply.cancel()
            timer.cancel()
        self._send()

    def _send(self) -> None:
        connection, loop = self._connection, asyncio.get_running_loop()
        while self._unsent and connection.writer.is_closing():
            self._unsent.popleft()[2].cancel()
        while self._unsent and len(self._awaited) < _MAX_CALLS:
            message, tolerate, reply = self._unsent.popleft()
            serial = next(connection.outgoing_serial)
            timer = loop.call_later(_CALL_TIMEOUT, connection.reader.set_exception, TimeoutError())
            self._awaited[serial] = tolerate, reply, timer
            connection.writer.write(message.serialise(serial))
