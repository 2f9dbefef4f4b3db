"""The requests and answers of the control socket and the notice socket."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from .._json import ReadingJson, Stamp
from .._names import Mode


class _TimerOptions(TypedDict, total=False):
    jitter: float
    data: Mapping[str, Any]


class Schedule(_TimerOptions):
    do: Literal['schedule']
    name: str
    after: float
    every: float | None
    handling: bool
    """Whether the sender is a kick that delivers a tick of this timer."""


class Cancel(TypedDict):
    do: Literal['cancel']
    name: str
    handling: bool


class Notify(TypedDict):
    do: Literal['notify']
    key: str
    data: Mapping[str, str]


class LeaderWork(TypedDict):
    do: Literal['leader-work']
    key: str


class _ByHand(TypedDict, total=False):
    by_hand: bool
    """Whether a person asked, who then gets `update-status` even if nothing is news."""


class KickOrResume(_ByHand):
    do: Literal['kick', 'resume']


Pause = TypedDict('Pause', {'do': Literal['pause'], 'for': float | None})

Operation: TypeAlias = Schedule | Cancel | Notify | LeaderWork | KickOrResume | Pause


class Batch(TypedDict):
    """Operations that the daemon applies together, and once. It is also a file in the inbox."""

    id: str
    sent: Stamp
    orders: list[Operation]


class _UnlessDefault(TypedDict, total=False):
    mode: Mode
    handler_timeout: float
    readiness: bool
    """Whether the subordinate wants to know how these watches are."""
    active_message: str
    """If there is one, the daemon sets the subordinate's status at each alarm and at its end."""
    also: list[str]
    """More applications to kick."""


class PrincipalOptions(_UnlessDefault):
    """Whom a subordinate's watches without a key wake, and when else."""

    unit: str
    recheck: bool
    every: float | None


class SettingsJson(TypedDict, total=False):
    watches: Mapping[str, Mapping[str, Any]]
    handler_timeout: float
    principal: PrincipalOptions | None
    notices_from: Mapping[str, Sequence[str]]
    failed_mappings: Mapping[str, str]
    metrics: bool
    paced: Sequence[str]


class _ForKick(TypedDict, total=False):
    kick: bool
    """Whether the sender will acknowledge the snapshot, and so needs its transitions."""


class SnapshotRequest(_ForKick):
    do: Literal['snapshot']


class CheckRequest(TypedDict):
    """Asks for a snapshot that is taken after a fresh probe of one watch."""

    do: Literal['check']
    watch: str


class WaitRequest(TypedDict):
    """Asks for a watch's next reading."""

    do: Literal['wait']
    watch: str
    definition: int | None
    """The digest of the spec that the watch must have, if that matters."""
    seen: ReadingJson | None
    """The last answer. Without one, the answer is from a probe that begins now."""
    waited: float
    """For how long the sender has waited. Probes are spaced out as that grows."""
    period: float | None
    """The time between probes, in place of that."""
    limit: float
    """Seconds after which to answer anyway."""


class WaitAnswer(TypedDict):
    reading: ReadingJson | None
    """None if no probe has ended since the sender's first request."""


class AdmitRequest(TypedDict):
    """Asks whether the kick that runs now may emit `update_status`."""

    do: Literal['admit']


class AdmitAnswer(TypedDict):
    admitted: bool


class ForgetRequest(TypedDict):
    """Says that a service, port, mount or address is gone for good."""

    do: Literal['forget']
    name: str


class ForgetAnswer(TypedDict):
    forgotten: bool
    """False if no watch expected anything of that name."""


class _WithFigures(TypedDict, total=False):
    figures: bool
    """Whether the report is to hold what the metrics are made from."""


class ReportRequest(_WithFigures):
    do: Literal['report']


class _Sync(TypedDict):
    do: Literal['sync']


class SyncRequest(_Sync, total=False):
    settings: SettingsJson
    hook_ended: bool
    letter: Batch
    awaited: Sequence[str]
    """Watches that deferred events wait for."""


Request: TypeAlias = (
    SnapshotRequest
    | CheckRequest
    | WaitRequest
    | AdmitRequest
    | ForgetRequest
    | ReportRequest
    | SyncRequest
)


class _UnlessAllIsWell(TypedDict, total=False):
    unsaved: str
    """Why the batch is only in the daemon's memory."""
    links: list[list[str]]
    """Each a watched path, and an opening of the sandbox that its links need and lack."""


class SyncAnswer(_UnlessAllIsWell):
    refused: list[str]
    """An error message for each operation that was past a limit."""


class UserNoticeAnswer(TypedDict, total=False):
    """Has one of these keys. The request is a `Notify`, and may have an `id`."""

    handled: bool
    """The notice is taken. Sending it again with the same id only asks this anew."""
    retry_after: float
    refused: str
    """The user has too many undelivered keys, or the notice cannot be stored."""
    forbidden: str


class NoticeJson(TypedDict):
    times: int
    data: Mapping[str, str]


PrincipalField: TypeAlias = Literal['delivery', 'readiness', 'verdict']


class _UnlessEmpty(TypedDict, total=False):
    timer_data: dict[str, Mapping[str, Any]]
    """For those of the fired timers that have any."""
    principal: dict[PrincipalField, ReadingJson]
    """For a subordinate, each once it is known: whether kicks reach its principal, how the
    principal's watches are, and whether that is a fault."""


class LedgerSnapshot(_UnlessEmpty):
    generation: int
    readings: dict[str, ReadingJson]
    changed: dict[str, float]
    """The watches with an undelivered change, each with the uptime of its first."""
    in_doubt: bool
    """Whether the charm may have missed a change that `changed` cannot name."""
    armed: list[str]
    fired: list[str]
    notices: dict[str, NoticeJson]
    leader_work: list[str]


class Transitions(TypedDict, total=False):
    previous: dict[str, ReadingJson]
    """The baseline of each changed watch that has one."""
    last_ready: dict[str, ReadingJson]
    transitions: list[str]


class _WithPort(TypedDict, total=False):
    metrics_port: int


class Snapshot(LedgerSnapshot, Transitions, _WithPort):
    """All that one dispatch sees of the daemon."""

    definitions: Mapping[str, int | None]
    """The digest of each running watch's spec. None matches any spec."""
    health: ReadingJson
