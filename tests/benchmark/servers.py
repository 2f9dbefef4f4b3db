"""From a real server's stop, crash or start to its charm's status, by status-kicker alone."""

from __future__ import annotations

import collections
import itertools
import time
from collections.abc import Iterator
from statistics import median

from tests.benchmark.results import Row, in_ms
from tests.integration import servers, subordinate
from tests.integration.cluster import Cluster
from tests.integration.servers import Server

_KICKER = 'servers-kicker'
_EVENTS = ('stop', 'crash', 'start')
_GOAL_MS = 1000
# For the subordinate's own hook, which follows a change, to be over before the next one.
_REST = 2.5
# A blocked charm's hook is repeated with gaps that double. After one this long, the next repeat is
# too far off to show a start before the start's own kick does.
_WIDE_GAP = 2.0
_LISTENS_AFTER = 3


class Servers:
    def __init__(self, cluster: Cluster) -> None:
        self._servers = servers.on_new_machines(cluster)
        self._times = collections.defaultdict[tuple[str, str], list[float]](list)
        for server in self._servers.values():
            server.install()
            server.deploy_charm()
            subordinate.integrate_without_options(cluster, server.unit, _KICKER)
            server.expect_up()
        cluster.settle()

    def run(self, rounds: int) -> None:
        for _ in range(rounds):
            for server in self._servers.values():
                self._stop(server)
                self._start(server)
                self._crash(server)
        snap = self._servers['snap']
        snap.delay_listening(_LISTENS_AFTER)
        self._stop(snap)
        self._start(snap, 'slow start')

    def rows(self) -> Iterator[Row]:
        for name in self._servers:
            for event in _EVENTS:
                yield self._row(f'No option: {name}, {event} to status', name, event, _GOAL_MS)
        figure = f'No option: snap that listens {_LISTENS_AFTER} s after its start'
        yield self._row(figure, 'snap', 'slow start')

    def _stop(self, server: Server) -> None:
        caused = server.cause('stop')
        server.expect_down()
        self._note(server, 'stop', caused)
        _await_wide_gap(server, caused)

    def _start(self, server: Server, event: str = 'start') -> None:
        caused = server.cause('start')
        server.expect_up()
        self._note(server, event, caused)
        time.sleep(_REST)

    def _crash(self, server: Server) -> None:
        """It leaves the server running again."""
        process = server.show('MainPID')
        caused = server.cause('crash')
        if server.restarts_itself:
            server.expect_up(replacing=process)
            time.sleep(_REST)
        else:
            server.expect_down()
            _await_wide_gap(server, caused)
            self._start(server)
        self._note(server, 'crash', caused)

    def _note(self, server: Server, event: str, caused: float) -> None:
        """Record how long the status took to change."""
        shown = server.statuses(since=caused)[0].at
        self._times[server.name, event].append(shown - caused)

    def _row(self, figure: str, name: str, event: str, goal: float | None = None) -> Row:
        times = in_ms(self._times[name, event])
        note = f'worst of {len(times)}; median {median(times):,.0f} ms'
        return Row(figure, max(times), 'ms', goal, note, times)


def _await_wide_gap(server: Server, since: float) -> None:
    """Wait until a repeat that came after a wide gap has just ended."""

    def has_ended() -> bool:
        history = server.cluster.history(server.unit, since=since)
        agent = [entry for entry in history if entry.by_agent]
        gaps = (new.at - old.at for old, new in itertools.pairwise(agent) if new.starts_kick)
        return any(gap >= _WIDE_GAP for gap in gaps) and agent[-1].status == 'idle'

    server.cluster.eventually(f'a late repeat of the hook of {server.unit}', has_ended)
