"""Bootstrap or join a cluster, and recover when that fails."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from cluster_kicker.core import bootstrap_config
from cluster_kicker.core.config import CONTROL_PLANE
from cluster_kicker.core.retries import BlockingError, StepError
from cluster_kicker.juju import addresses
from cluster_kicker.juju.databags import Progress, UnitData
from cluster_kicker.machine import host, k8sd, volumes

from . import sealing
from .node import API_PORT, Node

# The checks run on the retry timer, so four of them take at least 75 s.
_MAX_RESET_CHECKS = 4


class Joining:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._state = node.state
        self._kicker = node.kicker
        self._retries = node.retries

    def unit_data(self, progress: Progress, *, wants_token: bool) -> UnitData:
        """Return the unit data that describes this node to the control plane."""
        state, unit = self._state, self._node.model.unit.name
        return UnitData(
            unit=unit,
            own_name=unit if wants_token else '',
            node=self._node.name if state.owner else '',
            request=str(state.request) if wants_token else '',
            public_key=self._public_key() if wants_token else '',
            rejoin=wants_token and state.rejoin,
            joined=state.member,
            healthy=state.member and self._kicker['snap'].ready,
            progress=progress,
        )

    def may_enter(self, step: str) -> bool:
        """Whether the node is in no cluster and can run `step` (bootstrap or join) now."""
        if self._state.member or not self._state.source or self._retries.in_backoff(step):
            return False
        if self._state.refusal:
            return self._is_reset(step)
        if self._retries.has_failed(step) and self._kicker.check('k8sd').ready:
            # The step succeeded, and only k8sd's reply was lost.
            self._retries.attempt(step, self._entered)
            return False
        return 'initialised' in self._kicker['k8sd'].data

    def bootstrap(self, config: str) -> None:
        def call(name: str, address: str) -> None:
            self._state.bootstrap_config = config
            names = addresses.for_clients(self._node.model)
            k8sd.bootstrap(name, address, bootstrap_config.for_bootstrap(config, names))

        def enter() -> None:
            try:
                self._enter('bootstrapping the cluster', call)
            except k8sd.K8sdError as error:
                if not error.is_config_error or config == bootstrap_config.EMPTY:
                    raise
                raise BlockingError(f'k8sd refuses bootstrap-config: {error.cause}') from None

        self._retries.attempt('bootstrap', enter)

    def join(self, sealed_token: str, config: str | None = None) -> None:
        """Join with the token that was delivered, if it answers this unit's latest request.

        A control plane passes the `config` that its cluster was bootstrapped with.
        """
        content = sealing.unseal(sealed_token, self._state.private_key)
        if content.get('request') != str(self._state.request):
            return

        def call(name: str, address: str) -> None:
            self._state.request += 1  # Even a failed join may spend its token.
            options = {}
            if config is not None:
                self._state.bootstrap_config = config
                options = bootstrap_config.for_join(
                    config, addresses.for_clients(self._node.model)
                )
            k8sd.join(name, address, content['token'], options)

        self._retries.attempt('join', lambda: self._enter('joining the cluster', call))

    def _enter(self, activity: str, call: Callable[[str, str], None]) -> None:
        state = self._state
        state.node, state.address = self._node.name, addresses.own(self._node.model)
        host.refresh_lock().unlink(missing_ok=True)  # Or k8sd would take this for an upgrade.
        try:
            with self._node.show_activity(activity):
                call(state.node, f'{state.address}:{k8sd.PORT}')
        except k8sd.K8sdError as error:
            if error.code:
                state.refusal, state.looks_for_reset = str(error), 0
            raise
        self._entered()

    def _entered(self) -> None:
        state = self._state
        state.member, state.rejoin = True, False
        # It installed the cluster's release in order to join, so apply the configured one now.
        if state.wanted != state.source:
            state.install_due = True
        self._retries.forget('match')
        state.private_key = state.public_key = ''
        if self._node.config.role == CONTROL_PLANE:
            self._node.model.unit.set_ports(API_PORT)
            self._node.recheck('api', 'nodes')
        else:
            self._node.recheck('node')

    def _is_reset(self, step: str) -> bool:
        """Whether k8sd has reset the node after a failed bootstrap or join.

        Until then k8sd still reads as initialised. It may never reset, so the wait is limited.
        """
        state = self._state
        if self._kicker.check('k8sd').data.get('initialised') is False:
            state.refusal = ''
            # Read the host name again: it may have caused the failure and been changed since.
            if not state.rejoin:
                state.node = ''
            return True
        state.looks_for_reset += 1
        try:
            if state.looks_for_reset >= _MAX_RESET_CHECKS and host.node_role():
                self._reset(step)
            raise self._retries.last_error(step) or StepError(state.refusal)
        except StepError as error:
            self._retries.fail(step, error)
        return False

    def _reset(self, step: str) -> None:
        # Only a control plane's failed join needs another member to reset it. Any other node has
        # reset itself by now, so someone must have added it to a cluster since.
        if step != 'join' or self._node.config.role != CONTROL_PLANE:
            raise BlockingError(
                f'this machine is already in a cluster, though its {step} failed: '
                f'if that node is no longer wanted, run {volumes.REMOVE_BY_HAND}'
            )
        with self._node.show_activity('undoing a failed join'):
            with contextlib.suppress(StepError):  # It may already be a voting member of etcd.
                k8sd.remove(self._node.name, force=True)
            self._node.reset()
        self._state.rejoin = True

    def _public_key(self) -> str:
        state = self._state
        if not state.public_key:
            state.private_key, state.public_key = sealing.new_key_pair()
        return state.public_key
