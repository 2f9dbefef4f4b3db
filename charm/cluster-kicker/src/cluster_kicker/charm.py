"""The charm: every event leads to one reconciler, and every status comes from one function."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable

import ops

import kicker

from . import actions, migration
from .control_plane import ControlPlane
from .core import config
from .core.retries import StepError
from .juju import goal
from .kube import drain
from .machine import k8sd, snapd
from .membership.node import Node
from .status import rules
from .worker import Worker

# The slowest kick drains the node, reinstalls the snap and then joins a cluster.
HANDLER_TIMEOUT = drain.DEADLINE + snapd.INSTALL_TIMEOUT + 2 * k8sd.CHANGE_TIMEOUT

COS_AGENT = 'cos-agent'


class ClusterKicker(ops.CharmBase):
    _stored = ops.StoredState()

    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self._stored.set_default(memory='{}')
        self._state = migration.load(str(self._stored.memory), self.model)
        self.kicker = kicker.Kicker(self, self._watches, handler_timeout=HANDLER_TIMEOUT)
        kicker.cos.CosAgent(self, COS_AGENT)

        for event in (self.on.install, self.on.config_changed, self.on.upgrade_charm):
            framework.observe(event, self._on_new_settings)
        framework.observe(self.on.update_status, self._reconcile)
        for endpoint in (name for name in self.meta.relations if name != COS_AGENT):
            events = self.on[endpoint]
            framework.observe(events.relation_created, self._reconcile)
            framework.observe(events.relation_changed, self._reconcile)
            framework.observe(events.relation_departed, self._on_departed)
            framework.observe(events.relation_broken, self._on_broken)
        framework.observe(self.kicker.on.changed, self._reconcile)
        framework.observe(self.kicker.on.timer, self._on_timer)
        framework.observe(self.kicker.on.leader_work, self._on_leader_work)
        framework.observe(self.on.start, self._on_start)
        framework.observe(self.on.stop, self._on_stop)
        framework.observe(self.on.remove, self._on_remove)
        framework.observe(self.on['get-kubeconfig'].action, self._on_get_kubeconfig)
        framework.observe(self.on['upgrade'].action, self._on_upgrade)
        framework.observe(self.on['force-leave'].action, self._on_force_leave)
        framework.observe(self.on.collect_unit_status, self._on_collect_unit_status)
        framework.observe(self.on.collect_app_status, self._on_collect_app_status)
        framework.observe(framework.on.pre_commit, self._on_pre_commit)

    @functools.cached_property
    def _node(self) -> Node:
        state = self._state
        options = config.parse(
            self.config,
            app=self.app.name,
            fixed_role=state.role,
            fixed_bootstrap=state.bootstrap_config if state.member else '',
        )
        return Node(self.model, options, self._state, self.kicker, self._set_status)

    @functools.cached_property
    def _role(self) -> ControlPlane | Worker | None:
        role = {config.CONTROL_PLANE: ControlPlane, config.WORKER: Worker}.get(
            self._node.config.role
        )
        return role(self._node) if role else None

    def _watches(self) -> dict[str, kicker.Watch | None]:
        if self._state.leaving:
            return {}
        return {**self._node.watches(), **(self._role.watches() if self._role else {})}

    def _reconcile(self, _: ops.EventBase) -> None:
        if self._state.leaving or self._role is None:
            return
        self._node.retries.schedule_all()
        self._role.reconcile()

    def _on_new_settings(self, event: ops.EventBase) -> None:
        self._state.install_due = True
        self._node.retries.clear_backoffs()  # The operator may just have fixed the cause.
        self._reconcile(event)

    def _on_departed(self, event: ops.RelationDepartedEvent) -> None:
        # A unit that is being removed gets relation-departed for every other unit, and must not
        # treat them as gone.
        if event.departing_unit == self.unit:
            self._state.leaving = True
            self._leave_early()
        self._reconcile(event)

    def _on_broken(self, event: ops.RelationBrokenEvent) -> None:
        if event.relation.name == 'peers':
            self._leave_early()
        self._reconcile(event)

    def _leave_early(self) -> None:
        """Do the work of `stop` and `remove` now, since Juju 4.0 often skips both."""
        if self._state.left_early or not goal.is_being_removed(self.unit.name):
            return
        self._state.leaving = self._state.left_early = True
        self._set_status()
        if self._role is None or self._role.leave():
            self._node.remove()

    def _on_timer(self, event: kicker.TimerEvent) -> None:
        self._node.retries.on_timer(event.name)
        if self._role:
            self._role.on_timer(event.name)
        self._reconcile(event)

    def _on_leader_work(self, _: ops.EventBase) -> None:
        if isinstance(self._role, ControlPlane) and not self._state.leaving:
            self._role.lead()

    def _on_start(self, event: ops.StartEvent) -> None:
        self._state.started = True
        self._reconcile(event)

    def _on_stop(self, _: ops.StopEvent) -> None:
        self._state.leaving = True
        if self._role:
            self._role.leave()

    def _on_remove(self, _: ops.RemoveEvent) -> None:
        self._state.leaving = True
        self._node.remove()

    def _on_get_kubeconfig(self, event: ops.ActionEvent) -> None:
        server = event.params.get('server', '')
        self._run_action(event, lambda role: actions.get_kubeconfig(role, server))

    def _on_upgrade(self, event: ops.ActionEvent) -> None:
        self._run_action(event, lambda role: actions.start_upgrade(self._node, role))

    def _on_force_leave(self, event: ops.ActionEvent) -> None:
        self._run_action(event, actions.force_leave)

    def _run_action(
        self,
        event: ops.ActionEvent,
        action: Callable[[ControlPlane | Worker | None], dict[str, str]],
    ) -> None:
        try:
            event.set_results(action(None if self._state.leaving else self._role))
        except StepError as error:
            event.fail(str(error))

    def _unit_status(self) -> ops.StatusBase:
        if self._state.leaving:
            return ops.MaintenanceStatus('leaving the cluster')
        known = self._role.facts() if self._role else self._node.facts(related=False)
        return rules.unit_status(known)

    def _set_status(self) -> None:
        self.unit.status = self._unit_status()

    def _on_collect_unit_status(self, event: ops.CollectStatusEvent) -> None:
        event.add_status(self._unit_status())

    def _on_collect_app_status(self, event: ops.CollectStatusEvent) -> None:
        # Workers set no application status, so Juju shows their worst unit status. For their
        # leader to compute it, each worker's change would have to wake all the others.
        if not isinstance(self._role, ControlPlane) or not self._state.role:
            return
        if self._state.leaving:
            last = rules.app_status_on_leaving(others_stay=goal.staying_units() != set())
            with contextlib.suppress(ops.ModelError):  # It may just have lost leadership.
                self.app.status = last
            return
        wanted = rules.app_status(self._role.facts())
        if self.kicker.in_kick:
            event.add_status(wanted)
            self._state.app_status = repr(wanted)
        elif repr(wanted) != self._state.app_status:
            # Set it in a kick: here, losing leadership would fail the hook.
            self.kicker.request_leader_work()

    def _on_pre_commit(self, _: ops.EventBase) -> None:
        if (text := self._state.dumps()) != self._stored.memory:
            self._stored.memory = text
