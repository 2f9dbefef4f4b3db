"""The client side of the daemon's sockets: one line of JSON each way, per connection."""

from __future__ import annotations

import contextlib
import json
import socket
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from .._files import FORMAT
from .._paths import Paths

if TYPE_CHECKING:
    from . import messages
    from .reports import Report

# The daemon answers in a millisecond. The rest is for a machine that is starved of CPU.
ANSWER_TIMEOUT = 2.0


class NoAnswerError(Exception):
    """The daemon gave no usable answer. It may still act on the request later."""


class NotRunningError(NoAnswerError):
    """Nothing listens on the socket."""


class NotPermittedError(NoAnswerError):
    """The socket is closed to this user."""


def encode(message: Mapping[str, object]) -> bytes:
    return json.dumps({'format': FORMAT, **message}).encode() + b'\n'


@overload
def ask(
    paths: Paths,
    request: messages.SnapshotRequest | messages.CheckRequest,
    *,
    timeout: float = ...,
) -> messages.Snapshot: ...
@overload
def ask(
    paths: Paths, request: messages.SyncRequest, *, timeout: float = ...
) -> messages.SyncAnswer: ...
@overload
def ask(
    paths: Paths, request: messages.AdmitRequest, *, timeout: float = ...
) -> messages.AdmitAnswer: ...
@overload
def ask(
    paths: Paths, request: messages.ForgetRequest, *, timeout: float = ...
) -> messages.ForgetAnswer: ...
@overload
def ask(
    paths: Paths, request: messages.WaitRequest, *, timeout: float = ...
) -> messages.WaitAnswer: ...
@overload
def ask(paths: Paths, request: messages.ReportRequest, *, timeout: float = ...) -> Report: ...
def ask(paths: Paths, request: messages.Request, *, timeout: float = ANSWER_TIMEOUT) -> Any:
    """Send a request and return the answer, within the timeout."""
    return _exchange(paths, paths.socket, request, timeout)


def send_notice(paths: Paths, request: Mapping[str, object]) -> messages.UserNoticeAnswer:
    """Send a notice as a user other than root."""
    return _exchange(paths, paths.notice_socket, request, ANSWER_TIMEOUT)


def _exchange(paths: Paths, address: Path, request: Mapping[str, object], timeout: float) -> Any:
    deadline = time.monotonic() + timeout
    received = bytearray()
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(str(address))
            with contextlib.suppress(BrokenPipeError):  # A refusal may have come already.
                connection.sendall(encode(request))
            while not received.endswith(b'\n'):
                connection.settimeout(max(deadline - time.monotonic(), 0.001))
                if not (chunk := connection.recv(1 << 20)):
                    raise NoAnswerError(f'{paths.service} stopped before it answered')
                received += chunk
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunningError(f'{paths.service} is not running') from None
    except PermissionError as error:
        raise NotPermittedError(f'cannot reach {paths.service}: {error.strerror}') from None
    except (TimeoutError, BlockingIOError):
        raise NoAnswerError(f'{paths.service} does not answer') from None
    except OSError as error:
        raise NoAnswerError(f'cannot reach {paths.service}: {error.strerror or error}') from None
    answer = json.loads(received)
    if answer.pop('format') != FORMAT:
        raise NoAnswerError(f'{paths.service} runs another version of kicker')
    if 'error' in answer:
        raise NoAnswerError(f'{paths.service} refused the request: {answer["error"]}')
    return answer


def tell(paths: Paths, request: messages.Request) -> None:
    """Send a request without waiting. A frozen daemon reads it when it resumes."""
    with contextlib.suppress(NoAnswerError):
        ask(paths, request, timeout=0.01)
