"""Builds a small charm around a test's own `__init__`."""

import ops
from ops import testing


def context(setup):
    return testing.Context(charm_class(setup), meta={'name': 'app'})


def charm_class(setup):
    class Charm(ops.CharmBase):
        def __init__(self, framework):
            super().__init__(framework)
            self.handlers = []
            setup(self)

        def when(self, event, function):
            self.handlers.append(handler := Handler(self, str(len(self.handlers)), function))
            self.framework.observe(event, handler.handle_event)

    return Charm


class Handler(ops.Object):
    def __init__(self, charm, key, function):
        super().__init__(charm, key)
        self._function = function

    def handle_event(self, event):
        self._function(event)
