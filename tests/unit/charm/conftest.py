"""One unit under either of ops's test frameworks, so that a test can hold for both."""

import contextlib
import dataclasses
import warnings

import pytest
from ops import testing

import kicker.testing

from .charms import charm_class

CONFIG = {'options': {'path': {'type': 'string', 'default': '/first'}}}


class ContextUnit:
    queues_repeats = False  # Of an event that is deferred already.

    def __init__(self, setup, stack):
        self._context = testing.Context(charm_class(setup), meta={'name': 'app'}, config=CONFIG)
        self._state = testing.State()
        self.daemon = stack.enter_context(kicker.testing.Daemon(self._context))

    @property
    def status(self):
        return self._state.unit_status

    def configure(self, **config):
        state = dataclasses.replace(self._state, config=config)
        self._state = self._context.run(self._context.on.config_changed(), state)

    def update_status(self):
        self._state = self._context.run(self._context.on.update_status(), self._state)

    def kick(self):
        self._state = self.daemon.kick(self._state)

    def fire(self, name):
        self._state = self.daemon.fire(name, self._state)

    def notify(self, key, **options):
        self._state = self.daemon.notify(key, self._state, **options)


class HarnessUnit:
    queues_repeats = True

    def __init__(self, setup, stack, *, begun_first=True):
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', PendingDeprecationWarning)
            self.harness = testing.Harness(
                charm_class(setup), meta='name: app', config=str(CONFIG)
            )
        stack.callback(self.harness.cleanup)
        if begun_first:
            self.harness.begin()
        self.daemon = stack.enter_context(kicker.testing.Daemon(self.harness))
        if not begun_first:
            self.harness.begin()
        self.kick, self.fire, self.notify = self.daemon.kick, self.daemon.fire, self.daemon.notify

    @property
    def status(self):
        return self.harness.model.unit.status

    def configure(self, **config):
        self.harness.update_config(config)
        self.harness.evaluate_status()

    def update_status(self):
        self.harness.framework.reemit()
        self.harness.charm.on.update_status.emit()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(params=['context', 'harness', 'harness begun inside'])
def start(request, stack):
    """Starts a unit whose charm has this `__init__`."""
    if request.param == 'context':
        return lambda setup: ContextUnit(setup, stack)
    return lambda setup: HarnessUnit(setup, stack, begun_first=request.param == 'harness')


@pytest.fixture
def start_harness(stack):
    return lambda setup: HarnessUnit(setup, stack)
