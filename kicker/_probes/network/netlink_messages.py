"""The framing of netlink(7), which all its protocols share."""

from __future__ import annotations

import errno
import os
import socket
import struct
from collections.abc import Iterable, Iterator

_HEADER = struct.Struct('=IHHII')  # Length, type, flags, sequence number, port.
_ATTRIBUTE = struct.Struct('=HH')  # Length, type.
_CODE = struct.Struct('=i')

_NLMSG_ERROR, _NLMSG_DONE = 2, 3
_NLM_F_REQUEST, _NLM_F_DUMP_INTR, _NLM_F_DUMP = 0x1, 0x10, 0x300
_NLA_TYPE_MASK = 0x3FFF
_DONE_SIZE = _HEADER.size + _CODE.size
_DONE_START = struct.pack('=IH', _DONE_SIZE, _NLMSG_DONE)

# The kernel sends at most half of this at once.
BUFFER = 64 * 1024


class InterruptedDumpError(Exception):
    """The table changed while it was read, so entries may be missing."""


def dump(kernel: socket.socket, request: int, body: bytes) -> Iterator[bytes]:
    """Ask for a table, and yield the answer's datagrams. To stop early spoils the socket."""
    flags = _NLM_F_REQUEST | _NLM_F_DUMP
    kernel.send(_HEADER.pack(_HEADER.size + len(body), request, flags, 1, 0) + body)
    while True:
        yield (data := kernel.recv(BUFFER))
        is_done = data[-_DONE_SIZE:].startswith(_DONE_START)
        if is_done or _HEADER.unpack_from(data)[1] in (_NLMSG_DONE, _NLMSG_ERROR):
            return


def entries(datagrams: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a table's entries, or raise the error that the kernel gave in their place."""
    for data in datagrams:
        for (_, kind, flags, _, _), message in records(data, _HEADER):
            if flags & _NLM_F_DUMP_INTR:
                raise InterruptedDumpError
            if kind not in (_NLMSG_DONE, _NLMSG_ERROR):
                yield message
            elif (code := -_CODE.unpack_from(message)[0]) not in (0, errno.EOPNOTSUPP):
                raise OSError(code, os.strerror(code))


def messages(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    for (_, kind, flags, _, _), body in records(data, _HEADER):
        yield kind, flags, body


def attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((kind & _NLA_TYPE_MASK, value) for (_, kind), value in records(data, _ATTRIBUTE))


def records(data: bytes, header: struct.Struct) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Split records that each begin with their length, and are padded to four bytes."""
    at = 0
    while at + header.size <= len(data):
        fields = header.unpack_from(data, at)
        yield fields, data[at + header.size : at + fields[0]]
        at += (max(fields[0], header.size) + 3) & ~3
