#!/usr/bin/env python3
"""Shows in its status message every event that it has had."""

import ops

from kicker.compat import Service, ServiceStartedEvent, ServiceStoppedEvent, SystemdNotices


class SubscriberCharm(ops.CharmBase):
    _stored = ops.StoredState()

    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self._stored.set_default(events=[])
        self._notices = SystemdNotices(self, ['absent', Service('subscribed', alias='work')])
        framework.observe(self.on.install, self._on_install)
        for alias in 'absent', 'work':
            framework.observe(getattr(self.on, f'service_{alias}_started'), self._on_service)
            framework.observe(getattr(self.on, f'service_{alias}_stopped'), self._on_service)

    def _on_install(self, _: ops.InstallEvent) -> None:
        if self.config['subscribe']:
            self._notices.subscribe()

    def _on_service(self, event: ServiceStartedEvent | ServiceStoppedEvent) -> None:
        self._stored.events.append(event.handle.kind.removeprefix('service_'))
        self.unit.status = ops.ActiveStatus(' '.join(self._stored.events))


if __name__ == '__main__':
    ops.main(SubscriberCharm)
