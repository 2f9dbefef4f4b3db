"""Take this machine into a cluster, by a bootstrap or a join, and recover when that fails."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from . import addresses, bootstrap_config, k8sd, machine, sealing, tokens
from .config import CONTROL_PLANE
from .databags import Said
from .node import API_PORT, Node
from .retries import BlockingError, StepError
from .rollout import Progress

# By the retry timer, which makes it 75 s or more in all.
_LOOKS_FOR_RESET = 4


class Joining:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._memory = node.memory
        self._kicker = node.kicker
        self._retries = node.retries

    def said(self, progress: Progress, *, wants_token: bool) -> Said:
        """What to tell the control plane about this node."""
        memory, unit = self._memory, self._node.model.unit.name
        return Said(
            unit=unit,
            own_name=unit if wants_token else '',
            node=self._node.name if memory.owner else '',
            request=str(memory.request) if wants_token else '',
            public_key=self._public_key() if wants_token else '',
            rejoin=wants_token and memory.rejoin,
            joined=memory.member,
            healthy=memory.member and self._kicker['snap'].ready,
            progress=progress,
        )

    def may_enter(self, step: str) -> bool:
        """Whether the node is outside any cluster, and can take this step into one now."""
        if self._memory.member or not self._memory.source or self._retries.is_held(step):
            return False
        if self._memory.refusal:
            return self._is_reset(step)
        if self._retries.has_failed(step) and self._kicker.check('k8sd').ready:
            self._retries.attempt(step, self._entered)  # Only the answer was lost.
            return False
        return 'initialised' in self._kicker['k8sd'].data

    def bootstrap(self, config: str) -> None:
        def call(name: str, address: str) -> None:
            self._memory.bootstrap_config = config
            names = addresses.for_clients(self._node.model)
            k8sd.bootstrap(name, address, bootstrap_config.for_bootstrap(config, names))

        def enter() -> None:
            try:
                self._enter('bootstrapping the cluster', call)
            except k8sd.K8sdError as error:
                if not error.blames_config or config == bootstrap_config.EMPTY:
                    raise
                raise BlockingError(f'k8sd refuses bootstrap-config: {error.cause}') from None

        self._retries.attempt('bootstrap', enter)

    def join(self, delivery: str, config: str | None = None) -> None:
        """Join with the token that was delivered, if it answers this unit's latest request.

        A control plane passes the `config` that its cluster was bootstrapped with.
        """
        try:
            content = tokens.receive(self._node.model, delivery, self._memory.private_key)
        except StepError as error:
            self._retries.fail('join', error)
            return
        if content.get('request') != str(self._memory.request):
            return

        def call(name: str, address: str) -> None:
            self._memory.request += 1  # Even a failed join may spend its token.
            options = {}
            if config is not None:
                self._memory.bootstrap_config = config
                options = bootstrap_config.for_join(
                    config, addresses.for_clients(self._node.model)
                )
            k8sd.join(name, address, content['token'], options)

        self._retries.attempt('join', lambda: self._enter('joining the cluster', call))

    def _enter(self, activity: str, call: Callable[[str, str], None]) -> None:
        memory = self._memory
        memory.node, memory.address = self._node.name, addresses.own(self._node.model)
        try:
            with self._node.doing(activity):
                call(memory.node, f'{memory.address}:{k8sd.PORT}')
        except k8sd.K8sdError as error:
            if error.code:
                memory.refusal, memory.looks_for_reset = str(error), 0
            raise
        self._entered()

    def _entered(self) -> None:
        memory = self._memory
        memory.member, memory.rejoin = True, False
        if memory.wanted != memory.source:  # It took the cluster's release in order to join.
            memory.install_due = True
        self._retries.forget('match')
        memory.private_key = memory.public_key = ''
        if self._node.config.role == CONTROL_PLANE:
            self._node.model.unit.set_ports(API_PORT)
            self._node.look_again('api', 'nodes')
        else:
            self._node.look_again('node')

    def _is_reset(self, step: str) -> bool:
        """After it has refused, k8sd reads as initialised until it resets. It may never do so."""
        memory = self._memory
        if self._kicker.check('k8sd').data.get('initialised') is False:
            memory.refusal = ''
            if not memory.rejoin:  # The name may have been the cause, and since been changed.
                memory.node = ''
            return True
        memory.looks_for_reset += 1
        try:
            if memory.looks_for_reset >= _LOOKS_FOR_RESET and machine.node_role():
                self._reset(step)
            raise self._retries.last_error(step) or StepError(memory.refusal)
        except StepError as error:
            self._retries.fail(step, error)
        return False

    def _reset(self, step: str) -> None:
        # Only a control plane's join is reset through another member. Any other node has reset
        # itself by now, so someone has put it into a cluster since.
        if step != 'join' or self._node.config.role != CONTROL_PLANE:
            raise BlockingError(
                f'this machine is already in a cluster, though its {step} failed: '
                'run `snap remove k8s` on the machine if that node is no longer wanted'
            )
        with self._node.doing('undoing a failed join'):
            with contextlib.suppress(StepError):  # It may have a vote in etcd by now.
                k8sd.remove(self._node.name, force=True)
            self._node.reset()
        self._memory.rejoin = True

    def _public_key(self) -> str:
        memory = self._memory
        if self._node.config.role == CONTROL_PLANE and not memory.public_key:
            memory.private_key, memory.public_key = sealing.new_key_pair()
        return memory.public_key
