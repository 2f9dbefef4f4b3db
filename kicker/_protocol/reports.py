"""The daemon's report, from which the command shows its status and log.

Times are by the wall clock.
"""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict

from .._json import ReadingJson
from .._reading import State
from .change_log import Change
from .metrics import Figures

FailureKind: TypeAlias = Literal['held', 'no-client', 'agent-unreachable', 'handler-failing']
DeliveryState: TypeAlias = (
    Literal['up-to-date', 'pending', 'paused', 'waiting-for-lock', 'running'] | FailureKind
)


class StartEntry(TypedDict):
    time: float
    event: Literal['start']


class ChangeEntry(TypedDict):
    time: float
    event: Literal['change']
    watch: str
    state: State
    reason: str


class KickEntry(TypedDict):
    time: float
    event: Literal['kick']
    unit: str
    causes: list[str]
    latency: float


class FailureEntry(TypedDict):
    time: float
    event: Literal['failure']
    unit: str
    trouble: FailureKind
    reason: str


HistoryEntry: TypeAlias = StartEntry | ChangeEntry | KickEntry | FailureEntry


class StatusJson(TypedDict):
    state: DeliveryState
    reason: str
    since: float | None


class AlarmReport(TypedDict):
    watch: str
    reason: str
    subject: str


class _WithAlarms(TypedDict, total=False):
    alarms: list[AlarmReport]


class DeliveryReport(_WithAlarms):
    """How kicks of one unit are going."""

    unit: str
    verdict: StatusJson
    kicks: int
    failures: int


class _WithDetails(TypedDict, total=False):
    details: str


class WatchReport(ReadingJson, _WithDetails):
    kind: str
    probed: float | None


class TimerReport(TypedDict):
    due: float
    every: float | None


class _WithPrincipal(TypedDict, total=False):
    principal: DeliveryReport


class _WithMetrics(TypedDict, total=False):
    figures: Figures
    metrics_port: int


class _WithUnsaved(TypedDict, total=False):
    unsaved_changes: list[Change]
    """Those that the change log still lacks, as when the disk is full."""


class Report(DeliveryReport, _WithPrincipal, _WithMetrics, _WithUnsaved):
    pid: int
    time: float
    paused_until: float | None
    generation: int
    acknowledged: int
    owed: list[str]
    """What is not delivered yet, described for people."""
    watches: dict[str, WatchReport]
    timers: dict[str, TimerReport]
    notices: dict[str, int]
    history: list[HistoryEntry]
