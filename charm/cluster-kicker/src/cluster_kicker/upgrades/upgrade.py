"""Match the cluster's version before joining, and upgrade this node when its turn comes."""

from __future__ import annotations

import time
from collections.abc import Iterable

import kicker
from cluster_kicker.core.retries import StepError, one_line
from cluster_kicker.juju.databags import Progress
from cluster_kicker.machine import releases, services, snapd
from cluster_kicker.machine.releases import Release, numbers
from cluster_kicker.membership.node import Node
from cluster_kicker.status import facts

TIMER = 'upgrade'
# How long a node must stay ready after an upgrade. A crash-looping service is briefly `active`.
STABLE_PERIOD = 10.0


class Upgrade:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._state = node.state
        self._kicker = node.kicker
        self._retries = node.retries

    @property
    def installed(self) -> Release | None:
        state = self._state
        if not state.source or not state.version:
            return None
        return Release(state.source, state.version, state.revision)

    @property
    def target(self) -> Release | None:
        return releases.loads(self._state.target)

    @property
    def refusal(self) -> str:
        return self._refusal(target) if (target := self.target) else ''

    @property
    def can_run(self) -> bool:
        """A failure is not retried, since each try stops every service."""
        blocked = self.progress().error or self._retries.has_failed('install')
        return self.target is not None and not blocked

    def progress(self) -> Progress:
        if not self._state.member:
            return Progress()
        error = self.refusal or self._state.upgrade_error
        return Progress(self.installed, self.target, bool(self._state.upgraded_from), error)

    def watches(self) -> dict[str, kicker.Watch | None]:
        """A Node stays Ready for 50 s after its kubelet stops, so ask the kubelet too."""
        url = self._state.upgraded_from and services.kubelet_health_url()
        return {'kubelet': kicker.HTTP(url, period=1.0)} if url else {}

    def facts(self, *, note: str, mismatch: str) -> facts.Upgrade:
        error, unit = self._state.upgrade_error, self._node.model.unit.name
        failure = error and f'{error}; to try again, run `juju run {unit} upgrade`'
        settling = bool(self._state.upgraded_from)
        return facts.Upgrade(
            blocker=self.refusal or failure,
            settling_on=self._state.version if settling else '',
            kubelet=self._kicker['kubelet'] if self.watches() else None,
            note=note,
            mismatch=mismatch,
        )

    def match_cluster(self, cluster: Iterable[Release]) -> None:
        """Before joining, take the cluster's revision: the channel may have moved on since."""
        own = self.installed
        usable = [r for r in cluster if r.revision and r.architecture == releases.ARCHITECTURE]
        wanted = max(usable, key=lambda release: release.rank, default=None)
        if own and own.revision and wanted and wanted.revision != own.revision:
            activity = f"installing the cluster's k8s {wanted.version}"
            self._retries.attempt(
                'match', lambda: self._node.install(activity, wanted.source, wanted.revision)
            )
        else:
            self._retries.forget('match')

    def follow(self, others: Iterable[Release], *, allow_lower_target: bool = False) -> None:
        """Target the newest revision of this unit's channel that another unit has chosen."""
        installed = self.installed
        # Until the snap's revision is known, it might install the same one again.
        if installed is None or not (installed.revision or releases.is_file(installed.source)):
            return
        wanted = self._state.wanted
        chosen = [r for r in others if r.revision and r.source == wanted and not r.is_off_track]
        least = installed if allow_lower_target else self.target or installed
        usable = [r for r in chosen if r.architecture == least.architecture]
        newest = max(usable, key=lambda release: release.rank, default=least)
        if newest != least and newest.rank >= least.rank:
            self._state.target = releases.dumps(newest)
        have = numbers((self.target or installed).version)
        if ahead := [other.version for other in chosen if numbers(other.version) > have]:
            self._retries.attempt('look-up', lambda: self._target_version(max(ahead, key=numbers)))
        else:
            self._retries.forget('look-up')

    def target_newest(self) -> Release | None:
        """Target the channel's newest revision, and return the target if there is one.

        Raise `StepError` if that upgrade is not allowed.
        """
        installed, newest = self.installed, snapd.newest(self._state.wanted)
        if not newest.revision:
            raise StepError(f'cannot look up {newest.source}: the store lists no branches')
        if newest == installed:
            return self.target
        if refusal := self._refusal(newest):
            raise StepError(refusal)
        if installed and newest.source == installed.source and newest.rank < installed.rank:
            raise StepError(
                f'cannot go back from revision {installed.revision} to {newest.revision}'
            )
        self._state.target = releases.dumps(newest)
        return newest

    def run(self) -> None:
        state, target = self._state, self.target
        if target is None or not self.can_run:
            return
        before = state.upgraded_from or state.version
        try:
            self._node.install(
                f'upgrading to k8s {target.version}', target.source, target.revision
            )
        except StepError as error:
            state.upgrade_error = one_line(f'the upgrade to {target.version} failed: {error}')
        else:
            state.target, state.upgraded_from, state.upgraded_at = '', before, time.time()

    def confirm(self, *readings: kicker.Reading, node_is_ready: bool) -> None:
        """End the upgrade once these readings, and the services, have stayed ready."""
        state = self._state
        if not state.upgraded_from:
            return
        readings = (*readings, *(self._kicker[name] for name in ('snap', *self.watches())))
        if not node_is_ready or not all(reading.ready for reading in readings):
            return
        since = max(state.upgraded_at, *(r.since.timestamp() if r.since else 0 for r in readings))
        if (left := STABLE_PERIOD - abs(time.time() - since)) > 0:
            self._kicker.schedule(TIMER, after=left)
        else:
            state.upgraded_from = ''

    def _refusal(self, target: Release) -> str:
        """Compare with the last version that was Ready, so that a bad upgrade can be undone."""
        return releases.refusal(self._state.upgraded_from or self._state.version, target.version)

    def _target_version(self, version: str) -> None:
        """Look up this architecture's revision of a version chosen on another architecture."""
        newest = snapd.newest(self._state.wanted)
        if numbers(newest.version) < numbers(version):
            raise StepError(f'cannot upgrade: {newest.source} has no {version} for this machine')
        self._state.target = releases.dumps(newest)
