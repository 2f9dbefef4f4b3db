#!/usr/bin/env python3
"""Runs nginx, and keeps its status current without waiting for update-status."""

import nginx
import ops

import kicker

RESTART_DELAY = 5.0


class NginxCharm(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self.kicker = kicker.Kicker(self, {'service': kicker.Service('nginx'), 'site': self._site})
        framework.observe(self.on.install, self._on_install)
        framework.observe(self.on.config_changed, self._on_config_changed)
        framework.observe(self.on.stop, self._on_stop)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)
        framework.observe(self.kicker.on['service'].ready, self._on_service_up)
        framework.observe(self.kicker.on['service'].not_ready, self._on_service_down)
        framework.observe(self.kicker.on.timer, self._on_timer)
        framework.observe(self.kicker.on.notice, self._on_notice)

    @property
    def _port(self) -> int | None:
        port = int(self.config['port'])
        return port if 0 < port < 65536 else None

    def _site(self) -> kicker.HTTP | None:
        """Called after the handlers of every dispatch, so the watch follows the config."""
        return kicker.HTTP(f'http://127.0.0.1:{self._port}/', period=1) if self._port else None

    def _on_install(self, _: ops.InstallEvent) -> None:
        nginx.install()

    def _on_config_changed(self, _: ops.ConfigChangedEvent) -> None:
        if self._port:
            nginx.configure(self._port)
            nginx.restart()
            self.unit.set_ports(self._port)

    def _on_stop(self, _: ops.StopEvent) -> None:
        nginx.stop()

    def _on_service_up(self, _: kicker.ReadyEvent) -> None:
        self.kicker.cancel('restart')

    def _on_service_down(self, event: kicker.NotReadyEvent) -> None:
        if event.reading.data.get('state') == 'failed':
            self.kicker.schedule('restart', every=RESTART_DELAY)
        else:  # It was stopped on purpose.
            self.kicker.cancel('restart')

    def _on_timer(self, event: kicker.TimerEvent) -> None:
        if event.name == 'restart':
            nginx.restart()

    def _on_notice(self, event: kicker.NoticeEvent) -> None:
        """A script that publishes the site runs `kicker notify published version=...`."""
        if event.key == 'published':
            self.unit.set_workload_version(event.data.get('version', ''))

    def _on_collect_status(self, event: ops.CollectStatusEvent) -> None:
        """Runs at the end of every hook and every kick. The first of the worst statuses wins."""
        if not self._port:
            event.add_status(ops.BlockedStatus('port must be between 1 and 65535'))
        for reading in self.kicker['service'], self.kicker['site']:
            if not reading.ready:
                event.add_status(ops.WaitingStatus(reading.reason))
        event.add_status(ops.ActiveStatus())


if __name__ == '__main__':
    ops.main(NginxCharm)
