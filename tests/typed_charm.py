"""Never run. `make types` fails if the public API gives this charm `Any` or a wrong type."""

from collections.abc import Mapping

import ops
from ops import testing
from typing_extensions import assert_type

import kicker
import kicker.testing
from kicker.subordinate import PrincipalKicker, parse_watches


class Charm(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self.kicker = kicker.Kicker(
            self, {'db': kicker.Service('postgresql.service'), 'api': self._api}
        )
        framework.observe(assert_type(self.kicker.on.changed, ops.BoundEvent), self._on_changed)
        assert_type(self.kicker.on.timer, ops.BoundEvent)
        assert_type(self.kicker.on.notice, ops.BoundEvent)
        assert_type(self.kicker.on.leader_work, ops.BoundEvent)
        assert_type(self.kicker.on['db'].ready, ops.BoundEvent)
        assert_type(self.kicker.on['db'].not_ready, ops.BoundEvent)
        framework.observe(self.kicker.on['db'].transition, self._on_transition)
        assert_type(self.kicker.on, kicker.KickerEvents)
        assert_type(self.kicker.on['db'], kicker.WatchEvents)

    def _api(self) -> kicker.HTTP | None:
        return kicker.HTTP('http://localhost/') if self.kicker['db'] else None

    def _on_changed(self, event: kicker.ChangedEvent) -> None:
        assert_type(event.changes, Mapping[str, kicker.Reading])
        assert_type(self.kicker['db'], kicker.Reading)
        assert_type(self.kicker.check('db').ready, bool)
        self.kicker.schedule('retry', after=5, jitter=1, data={'tries': 1})
        assert_type(
            self.kicker.wait('db', timeout=5, condition=lambda db: db.data), kicker.Reading
        )
        assert_type(kicker.retry(self._api, timeout=5), kicker.HTTP | None)
        assert_type(self.kicker.readings, Mapping[str, kicker.Reading])
        assert_type(self.kicker.status(), ops.StatusBase)

    def _on_start(self, event: ops.StartEvent) -> None:
        return self.kicker.defer(event, until='db')

    def _on_transition(self, event: kicker.TransitionEvent) -> None:
        assert_type(event.previous.state, kicker.State)
        assert_type(event.last_ready, kicker.Reading | None)


class Subordinate(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self.kicker = PrincipalKicker(self, lambda: parse_watches(str(self.config['watches'])))
        assert_type(self.kicker.delivery, kicker.Reading)


def watches_of_a_library() -> kicker.Watches:
    return {'db': kicker.Service('postgresql.service'), 'api': lambda: None}


def custom_probe() -> kicker.Custom:
    return kicker.Custom('probes:check', port=5432, stable=10, wake_on=['postgresql'])


def kick_both_ways(ctx: testing.Context[Charm], harness: testing.Harness[Charm]) -> None:
    assert_type(kicker.testing.Daemon(ctx).kick(testing.State()), testing.State)
    kicker.testing.Daemon(harness).notify('promoted', user='postgres')
