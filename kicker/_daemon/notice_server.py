"""The socket on which users other than root send notices. It exists only if a charm lists some."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import json
import logging
import pwd
import socket
from collections.abc import Callable, Collection

from .._json import Json
from .._paths import Paths
from .._protocol import control
from .._protocol.messages import UserNoticeAnswer
from .._tasks import Tasks, within
from .._threads import Threads
from .server import BACKLOG, listen, peer_uid

logger = logging.getLogger(__name__)

_MAX_REQUEST_BYTES = 64 << 10  # The largest notice, with every character escaped.
_REQUEST_TIMEOUT = 2.0
# Connections past these are closed, and the command tries again.
_MAX_CONNECTIONS_PER_USER = 32
_MAX_CONNECTIONS = 1024


class NoticeServer:
    def __init__(self, paths: Paths, take: Callable[[str, Json], UserNoticeAnswer]) -> None:
        self._paths = paths
        self._take = take
        self._users: Collection[str] = ()
        self._tasks = Tasks()
        self._threads = Threads()
        self._serving: asyncio.Task[None] | None = None
        self._lookup: asyncio.Task[dict[int, str]] | None = None
        self._connections = collections.Counter[int]()
        self._failing = False
        paths.notice_socket.unlink(missing_ok=True)

    def admit(self, users: Collection[str]) -> None:
        """Serve exactly these users from now on."""
        self._users = users
        if users:
            self.repair()
        else:
            self._open_or_close()

    def repair(self) -> None:
        """Put the socket back, if someone may use it."""
        if self._users and not self._paths.notice_socket.is_socket():
            self._open_or_close()

    def _open_or_close(self) -> None:
        path = self._paths.notice_socket
        if self._serving:
            self._serving.cancel()
            self._serving = None
        try:
            # Others may pass through the folder, but not list it or open the rest of its files.
            path.parent.chmod(0o711 if self._users else 0o700)
            if self._users:
                shared = path.parent.parent
                if not shared.stat().st_mode & 0o001:  # It was deleted, and we made it anew.
                    shared.chmod(0o755)
                self._start(listen(path, mode=0o666))
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            if not self._failing:
                logger.error('Cannot take notices from users: %s', error)
            self._failing = True

    async def close(self) -> None:
        self._tasks.cancel()
        await self._tasks.wait()

    def _start(self, listener: socket.socket) -> None:
        self._serving, self._failing = self._tasks.spawn(self._serve_on(listener)), False
        self._serving.add_done_callback(lambda _: listener.close())

    async def _serve_on(self, listener: socket.socket) -> None:
        server = await asyncio.start_unix_server(
            self._accept, sock=listener, limit=_MAX_REQUEST_BYTES, backlog=BACKLOG
        )
        with contextlib.closing(server):
            await asyncio.Event().wait()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid, connections = peer_uid(writer), self._connections
        if (
            connections[uid] >= _MAX_CONNECTIONS_PER_USER
            or connections.total() >= _MAX_CONNECTIONS
        ):
            writer.close()
            return

        def on_done(_: object) -> None:
            self._connections -= collections.Counter([uid])
            writer.close()

        connections[uid] += 1
        self._tasks.spawn(self._serve(uid, reader, writer)).add_done_callback(on_done)

    async def _serve(
        self, uid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        # Nothing is logged: the sender gets the cause, and must not be able to fill the journal.
        with contextlib.suppress(OSError):
            writer.write(control.encode(await within(_REQUEST_TIMEOUT, self._answer(uid, reader))))

    async def _answer(self, uid: int, reader: asyncio.StreamReader) -> UserNoticeAnswer:
        user = (await self._users_by_uid()).get(uid)
        if user is None:
            return {'forbidden': f'the charm does not list the user {uid} in notices_from'}
        try:
            request = json.loads(await reader.readline())
        except (ValueError, RecursionError):
            limit = f'{_MAX_REQUEST_BYTES >> 10} KiB'
            return {'forbidden': f'cannot use the request: expected a line of JSON under {limit}'}
        return self._take(user, request)

    async def _users_by_uid(self) -> dict[int, str]:
        """Look them up anew, since a package may have made its user just now."""
        if self._lookup is None or self._lookup.done():
            names = sorted(self._users)
            self._lookup = self._tasks.spawn(self._threads.run('users', lambda: _look_up(names)))
        return await asyncio.shield(self._lookup)


def _look_up(names: list[str]) -> dict[int, str]:
    users: dict[int, str] = {}
    for name in names:
        with contextlib.suppress(KeyError):
            users.setdefault(pwd.getpwnam(name).pw_uid, name)
    return users
