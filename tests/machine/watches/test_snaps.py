"""Snap's default on real snapd, with snaps shaped like well-known ones."""

import contextlib

import pytest
import yaml

from kicker import Snap
from tests.machine.watches.remote import await_note, remembering, sh
from tests.unit.probes.feed import NEVER, eventually

pytestmark = pytest.mark.on_debian('12', '13')

RUN = """#!/bin/sh
case $1 in
  unneeded) exit 0;;
  crashing) sleep 1; exit 1;;
  held) while [ -e /run/snap.hold ]; do sleep 0.05; done; exit 0;;
esac
trap 'exit 0' TERM
sleep infinity & wait
"""
DAEMON = {'command': 'run forever', 'daemon': 'simple'}
DISABLED = DAEMON | {'install-mode': 'disable'}


@contextlib.contextmanager
def installed(machine, name, **apps):
    meta = {'name': name, 'version': '1', 'confinement': 'classic', 'apps': apps}
    sh(machine, f'mkdir -p /root/{name}/meta; chmod 755 /root/{name}')
    machine.run(['tee', f'/root/{name}/meta/snap.yaml'], input=yaml.safe_dump(meta))
    machine.run(['tee', f'/root/{name}/run'], input=RUN)
    sh(machine, f'cd /root; chmod +x {name}/run; snap pack {name} --filename={name}.snap')
    sh(machine, f'snap install --classic --dangerous /root/{name}.snap')
    yield
    sh(machine, f'snap stop {name}')


def test_a_service_that_is_started_but_never_enabled(machine, start):
    with installed(machine, 'db', patroni=DISABLED, exporter=DISABLED):
        feed = start(Snap('db', period=NEVER))
        feed.until('not-ready', 'snap db: no service is running', running=[], stopped=[])
        assert start(Snap('db', services=[])).until().ready
        sh(machine, 'snap start db')
        feed.until('ready', running=['exporter', 'patroni'])
        sh(machine, 'snap stop db.patroni')
        feed.until('ready', running=['exporter'])
        sh(machine, 'snap start db.patroni')
        feed.until('ready', running=['exporter', 'patroni'])
        sh(machine, 'snap stop db.exporter')
        feed.until('ready', running=['patroni'])
        sh(machine, 'snap stop db.patroni')
        feed.until('not-ready', 'no service is running')


def test_a_service_that_has_lasted_is_missed_though_it_is_not_enabled(machine):
    watch = Snap('pg', period=NEVER)
    with installed(machine, 'pg', patroni=DISABLED, exporter=DAEMON):
        with remembering(machine, watch) as feed:
            sh(machine, 'snap start pg.patroni')
            await_note(machine, 'snap.pg.patroni.service')
            sh(machine, 'snap stop pg.patroni')
            missed = feed.until('not-ready', 'patroni is not running', stopped=['patroni'])
        with remembering(machine, watch) as feed:
            assert feed.until() == missed
            sh(machine, 'snap start --enable pg.patroni')
            feed.until('ready')
            await_note(machine, 'snap.pg.patroni.service', is_there=False)


def test_a_failed_service_counts_though_it_is_not_enabled(machine, start):
    fragile = DISABLED | {'restart-condition': 'never'}
    crashing = DISABLED | {'command': 'run crashing', 'restart-delay': '2s'}
    with installed(machine, 'store', main=fragile, side=DAEMON, loop=crashing):
        feed = start(Snap('store', period=NEVER))
        sh(machine, 'snap start store.main')
        feed.until('ready', running=['main', 'side'])
        sh(machine, 'systemctl kill --signal=KILL snap.store.main')
        feed.until('not-ready', 'snap store: main has failed', failed=['main'], stopped=[])
        sh(machine, 'snap start store.main')
        feed.until('ready')
        sh(machine, 'snap start store.loop')
        feed.until('not-ready', 'snap store: loop keeps restarting', running=['main', 'side'])


def test_services_that_are_disabled_are_a_change_and_all_of_them_are_not_ready(machine, start):
    with installed(machine, 'ceph', daemon=DAEMON, mon=DAEMON, osd=DAEMON):
        feed = start(Snap('ceph', period=NEVER))
        feed.until('ready', running=['daemon', 'mon', 'osd'])
        sh(machine, 'snap stop --disable ceph')
        feed.until('not-ready', 'no service is running', stopped=[])
        sh(machine, 'snap start --enable ceph.daemon')
        feed.until('ready', running=['daemon'])


def test_a_slow_stop_is_a_change_at_each_end_and_one_transition(machine, start):
    with installed(machine, 'slow', main=DAEMON | {'stop-command': 'run held'}):
        feed = start(Snap('slow', period=NEVER))
        feed.until('ready')
        sh(machine, 'touch /run/snap.hold; systemctl stop --no-block snap.slow.main')
        begun = feed.until('not-ready', 'snap slow: main is stopping')
        sh(machine, 'rm /run/snap.hold')
        assert feed.until('not-ready', 'snap slow: main is not running').data == begun.data


def test_so_is_that_of_a_service_that_the_snap_is_ready_without(machine, start):
    with installed(machine, 'pair', main=DAEMON, side=DISABLED | {'stop-command': 'run held'}):
        sh(machine, 'snap start pair.side')
        feed = start(Snap('pair', period=NEVER))
        feed.until('ready', running=['main', 'side'])
        sh(machine, 'touch /run/snap.hold; systemctl stop --no-block snap.pair.side')
        begun = feed.until('ready', 'snap pair is ready; side is stopping')
        sh(machine, 'rm /run/snap.hold')
        eventually(lambda: feed.readings[-1].reason == 'snap pair is ready')
        assert feed.readings[-1].data == begun.data


def test_a_daemon_that_is_not_needed_can_be_ignored(machine, start):
    with installed(machine, 'micro', kubelite=DAEMON, etcd=DAEMON | {'command': 'run unneeded'}):
        feed = start(Snap('micro', period=NEVER))
        feed.until('not-ready', 'etcd has exited with 0: if that is normal, add to ignore')
        ignoring = start(Snap('micro', ignore=['etcd'], period=NEVER))
        ignoring.until('ready', running=['kubelite'])
        sh(machine, 'snap stop micro.kubelite')  # It exits with 0 too, but it was told to.
        assert ignoring.check().reason == 'snap micro: kubelite is not running'


def test_a_socket_activated_daemon_counts_through_its_socket(machine, start):
    sockets = {'unix': {'listen-stream': '$SNAP_COMMON/unix.socket'}}
    daemon = DAEMON | {'plugs': ['network-bind'], 'sockets': sockets}
    activate = {'command': 'run unneeded', 'daemon': 'oneshot'}
    with installed(machine, 'lazy', daemon=daemon, activate=activate):
        feed = start(Snap('lazy', period=NEVER))
        feed.until('ready', running=['daemon'])
        unit = 'snap.lazy.daemon.service'
        sh(machine, f'systemctl start {unit}; systemctl stop {unit}')
        assert feed.check().ready
        assert len(feed.changes) == 1
        sh(machine, 'snap stop lazy')
        feed.until('not-ready', 'snap lazy: daemon is not running', stopped=['daemon'])
        sh(machine, 'snap start lazy')
        feed.until('ready')
