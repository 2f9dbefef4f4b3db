#!/usr/bin/env python3
"""Runs a PostgreSQL primary and its replicas, and follows a promotion that is made by hand."""

import logging
import secrets

import ops
import postgresql

import kicker

logger = logging.getLogger(__name__)

RETRY_DELAY = 30.0
START_TIMEOUT = 120.0


class PostgresqlCharm(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        watches: kicker.Watches = {
            'server': kicker.Command(
                ['pg_isready', '--timeout=2'], user='postgres', wake_on=['postgresql@*']
            ),
            'role': self._role,
            'source': self._source,
            'disk': kicker.Disk(postgresql.HOME, min_free='10%'),
            'certificate': kicker.Certificate(postgresql.CERTIFICATE, days=30),
        }
        self.kicker = kicker.Kicker(self, watches, notices_from=['postgres'])
        framework.observe(self.on.install, self._on_install)
        framework.observe(self.on.stop, self._on_stop)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)
        framework.observe(self.on.start, self._set_up)
        framework.observe(self.on['cluster'].relation_changed, self._set_up)
        framework.observe(self.on.start, self._reconcile)
        framework.observe(self.on['cluster'].relation_changed, self._reconcile)
        framework.observe(self.on['cluster'].relation_departed, self._reconcile)
        framework.observe(self.on['database'].relation_created, self._reconcile)
        framework.observe(self.kicker.on.leader_work, self._on_leader_work)
        framework.observe(self.kicker.on.notice, self._on_notice)
        # `ready` comes again after a restart, refresh or reboot: it suits what may be repeated.
        framework.observe(self.kicker.on['role'].ready, self._reconcile)
        framework.observe(self.kicker.on['certificate'].ready, self._on_certificate_ready)
        # `transition` comes only for a real change: it suits what is costly or disrupts.
        framework.observe(self.kicker.on['role'].transition, self._on_role_transition)

    def _role(self) -> kicker.Watch | None:
        """Watch the role apart from the server's health, for which every restart is a transition.

        It starts once the unit is set up, since Debian installs each server as a primary.
        """
        if not postgresql.is_set_up():
            return None
        wake_on = ['postgresql@*', postgresql.standby_signal()]
        return kicker.Custom('postgresql:read_role', wake_on=wake_on)

    def _source(self) -> kicker.Watch | None:
        """Watch the primary, until this unit has copied it."""
        if postgresql.is_set_up() or not (address := self._primary_address()):
            return None
        return kicker.Command(['pg_isready', '--timeout=2', f'--host={address}'])

    def _on_install(self, _: ops.InstallEvent) -> None:
        postgresql.install(self.unit.name)

    def _on_stop(self, _: ops.StopEvent) -> None:
        postgresql.retire()

    def _reconcile(self, _: ops.EventBase) -> None:
        """Tell the peers what this server is, and bring it into line with the primary."""
        self.kicker.request_leader_work()
        peers = self.model.get_relation('cluster')
        if not peers:
            return
        if postgresql.is_retired():
            peers.data[self.unit].pop('timeline', None)
            return
        if not postgresql.is_set_up():
            return
        mine, role = peers.data[self.unit], self.kicker['role']
        if role.data.get('role') == 'primary':
            binding = self.model.get_binding(peers)
            assert binding
            mine['address'] = str(binding.network.ingress_address)
            mine['timeline'] = str(role.data['timeline'])
        primary = self._primary()
        if primary is None or primary is self.unit:
            return
        if 'timeline' in mine:  # Two primaries would each take writes that the other lacks.
            logger.warning('Retiring this server, since %s was promoted', primary.name)
            postgresql.retire()
            del mine['timeline']
        else:
            postgresql.follow(peers.data[primary]['address'])

    def _set_up(self, event: ops.EventBase) -> None:
        peers = self.model.get_relation('cluster')
        if not peers or postgresql.is_set_up():
            return
        if address := self._primary_address():
            self._copy(address, event)
        elif peers.data[self.app].get('first-primary') == self.unit.name:
            postgresql.start_primary(self._password())
            self.kicker.wait('server', timeout=START_TIMEOUT)
            postgresql.set_up_primary(self._password())

    def _copy(self, address: str, event: ops.EventBase) -> None:
        if not self.kicker.check('source'):
            return self.kicker.defer(event, until='source')
        try:
            postgresql.set_up_replica(address, self._password())
        except postgresql.Error as error:
            logger.warning('Cannot copy the primary yet: %s', error)
            self.kicker.defer(event, after=RETRY_DELAY)

    def _password(self) -> str:
        return self.model.get_secret(label='replication').get_content()['password']

    def _primary(self) -> ops.Unit | None:
        """Each promotion starts a new timeline, so the primary is the unit with the highest."""
        if not (peers := self.model.get_relation('cluster')):
            return None
        units = [unit for unit in (self.unit, *peers.units) if 'timeline' in peers.data[unit]]
        return max(units, key=lambda u: (int(peers.data[u]['timeline']), u.name), default=None)

    def _primary_address(self) -> str | None:
        peers, primary = self.model.get_relation('cluster'), self._primary()
        return peers.data[primary]['address'] if peers and primary else None

    def _on_leader_work(self, _: kicker.LeaderWorkEvent) -> None:
        if not (peers := self.model.get_relation('cluster')):
            return
        if 'first-primary' not in peers.data[self.app]:
            self.app.add_secret({'password': secrets.token_hex()}, label='replication')
            peers.data[self.app]['first-primary'] = self.unit.name
        address = self._primary_address()
        for relation in self.model.relations['database']:
            relation.data[self.app]['endpoint'] = postgresql.endpoint(address) if address else ''

    def _on_role_transition(self, event: kicker.TransitionEvent) -> None:
        before, now = event.previous.data['role'], event.reading.data['role']
        logger.info('The role went from %s to %s', before, now)
        if (before, now) == ('replica', 'primary'):
            postgresql.analyze()

    def _on_certificate_ready(self, _: kicker.ReadyEvent) -> None:
        postgresql.reload()  # It may have been renewed.

    def _on_notice(self, event: kicker.NoticeEvent) -> None:
        """The backup script runs as postgres, and ends with `kicker notify backup time=...`."""
        if event.key == 'backup' and (peers := self.model.get_relation('cluster')):
            logger.info('User %s made a backup', event.user)
            peers.data[self.unit]['backup'] = event.data.get('time', '')[:20]  # It is not trusted.

    def _on_collect_status(self, event: ops.CollectStatusEvent) -> None:
        """The first of the worst statuses wins."""
        peers = self.model.get_relation('cluster')
        if postgresql.is_retired():
            event.add_status(ops.BlockedStatus('the server is retired: remove this unit'))
        elif not peers or not postgresql.is_set_up():
            event.add_status(ops.WaitingStatus('waiting for the primary'))
        elif self.kicker['role'].ready:
            role, backup = self.kicker['role'].data['role'], peers.data[self.unit].get('backup')
            event.add_status(ops.ActiveStatus(f'{role}, backed up {backup}' if backup else role))
        event.add_status(self.kicker.status('server', 'role', 'disk', 'certificate'))


if __name__ == '__main__':
    ops.main(PostgresqlCharm)
