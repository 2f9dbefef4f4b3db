"""The metrics that the real daemon serves, and its port."""

import contextlib
import gc
import http.client
import random
import socket
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

import kicker
from kicker._charm.definitions import NOT_CONFIGURED, Undefined, spec_of
from kicker._daemon.state_file import StateFile
from kicker._protocol import metrics
from kicker._protocol.settings import Settings

from .rig import DEADLINE, Rig, until


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr('kicker._daemon.metrics_server._TEXT_LIFETIME', 0.0)
    monkeypatch.setattr('kicker._daemon.daemon.HEARTBEAT', 0.05)


def remember_port(paths, port):
    StateFile(paths).save({'metrics': {'port': port}})


@pytest.fixture
def rig(rig):
    """Every rig's unit has the same name, so tests that run side by side would share a port."""
    remember_port(rig.paths, random.SystemRandom().choice(metrics.PORTS))
    return rig


@pytest.fixture
def serving(rig):
    rig.start(metrics=True)
    rig.await_status('up-to-date')
    return rig


def port_of(rig):
    return rig.ask({'do': 'snapshot'}).get('metrics_port')


def configure(rig, settings):
    rig.ask({'do': 'sync', 'settings': settings.to_json()})


def request(rig, path='/metrics', method='GET'):
    client = http.client.HTTPConnection('127.0.0.1', port_of(rig), timeout=DEADLINE)
    with contextlib.closing(client):
        client.request(method, path)
        response = client.getresponse()
        return response.status, response.read().decode()


def value(rig, name, **labels):
    """Return the one sample with these labels, or None."""
    found = [
        sample.value
        for family in text_string_to_metric_families(request(rig)[1])
        for sample in family.samples
        if sample.name == f'kicker_{name}' and labels.items() <= sample.labels.items()
    ]
    assert len(found) <= 1
    return found[0] if found else None


def connect(rig):
    return socket.create_connection(('127.0.0.1', port_of(rig)), DEADLINE)


def test_a_daemon_that_serves_nothing_opens_no_port_and_loads_no_client(rig):
    program = f"""
import pathlib, sys
from tests.unit.daemon.rig import Rig
with Rig(pathlib.Path({str(rig.root / 'other')!r})) as rig:
    rig.start()
    rig.await_status('up-to-date')
    report = rig.ask({{'do': 'report', 'figures': True}})
    assert report['figures']['watches'] and 'metrics_port' not in report
assert not {{'prometheus_client', 'h11'}} & set(sys.modules)
"""
    subprocess.run([sys.executable, '-c', program], check=True)


def test_the_setting_is_stored_only_when_it_is_on():
    assert 'metrics' not in Settings().to_json()
    assert not Settings.from_json({}).metrics
    assert Settings.from_json(Settings(metrics=True).to_json()).metrics


def test_a_change_moves_the_state_the_counts_and_the_histogram(serving):
    assert value(serving, 'watch_state', watch='switch', kind='file', state='not-ready') == 1
    changes = value(serving, 'watch_changes_total', watch='switch')
    kicks = value(serving, 'kicks_total', target='app/0', result='delivered')

    serving.switch.touch()

    until(lambda: value(serving, 'kicks_total', result='delivered') > kicks)
    serving.await_status('up-to-date')
    states = [value(serving, 'watch_state', state=s) for s in ('ready', 'not-ready', 'unknown')]
    assert states == [1, 0, 0]
    assert value(serving, 'watch_changes_total') > changes
    latencies = [e['latency'] for e in serving.report()['history'] if e['event'] == 'kick']
    assert value(serving, 'kicks_total', result='delivered') == len(latencies)
    assert value(serving, 'delivery_latency_seconds_count') == len(latencies)
    assert value(serving, 'delivery_latency_seconds_bucket', le='300.0') == len(latencies)
    assert value(serving, 'delivery_latency_seconds_sum') == pytest.approx(
        sum(latencies), abs=0.01
    )
    assert value(serving, 'undelivered_age_seconds') == 0


def test_every_failure_counts_until_the_handler_works_again(serving):
    assert value(serving, 'kicks_total', result='handler-failing') == 0
    serving.dispatch('echo the password is hunter2 >&2; exit 1')
    serving.switch.touch()

    until(lambda: value(serving, 'kicks_total', result='handler-failing') >= 2)
    assert value(serving, 'kicks_failing') == 1
    assert (
        0 < value(serving, 'undelivered_age_seconds') < value(serving, 'undelivered_age_seconds')
    )
    assert 'hunter2' not in request(serving)[1]

    serving.dispatch('acknowledge')
    serving.await_status('up-to-date')
    assert (value(serving, 'kicks_failing'), value(serving, 'undelivered_age_seconds')) == (0, 0)


def test_a_pause_shows(serving):
    assert value(serving, 'paused') == 0
    serving.send(do='pause', **{'for': None})
    assert value(serving, 'paused') == 1


def test_the_principal_has_figures_of_its_own(rig):
    rig.program(rig.add_unit('web/3') / 'dispatch', 'exit 1')
    # Unguarded, or its mounts would be made on the machine that runs the tests.
    options = {'unit': 'web/3', 'recheck': False, 'every': None, 'mode': 'repair'}
    rig.start(metrics=True, principal=options)

    until(lambda: value(rig, 'kicks_failing', target='web/3') == 1)
    until(lambda: value(rig, 'undelivered_age_seconds', target='app/0') == 0)

    assert value(rig, 'kicks_total', target='web/3', result='handler-failing') >= 1
    assert value(rig, 'undelivered_age_seconds', target='web/3') > 0
    assert value(rig, 'kicks_failing', target='app/0') == 0
    assert value(rig, 'watch_state', watch='switch', state='not-ready') == 1


def test_labels_hold_names_and_kinds_only_and_go_with_their_watch(serving):
    watches = {
        'key': kicker.File(serving.root / 'hunter2'),
        'broken': Undefined('cannot be defined: hunter2'),
        'unused': NOT_CONFIGURED,
    }
    configure(serving, Settings({n: spec_of(w) for n, w in watches.items()}, metrics=True))

    until(lambda: value(serving, 'watch_state', watch='key', state='not-ready'))
    assert value(serving, 'watch_state', watch='broken', kind='undefined', state='unknown') == 1
    assert value(serving, 'watch_state', watch='unused', kind='none', state='unknown') == 1
    assert 'hunter2' not in request(serving)[1]
    assert 'switch' not in request(serving)[1]


def test_opening_the_port_kicks_and_turning_it_off_frees_it(rig):
    rig.start()
    rig.await_status('up-to-date')
    kicks = rig.report()['kicks']

    configure(rig, rig.settings(metrics=True))
    port = port_of(rig)
    until(lambda: rig.report()['kicks'] > kicks)
    with connect(rig) as idle:
        assert request(rig)[0] == 200
        configure(rig, rig.settings())
        assert idle.recv(1) == b''

    assert port_of(rig) is None
    socket.create_server(('127.0.0.1', port)).close()


def test_it_listens_on_loopback_alone(serving):
    socket.create_server(('127.0.0.2', port_of(serving))).close()


def test_a_second_daemon_takes_another_port_and_keeps_it(serving, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp('m')) as second:
        remember_port(second.paths, first_port := port_of(serving))
        second.start(metrics=True)
        port = port_of(second)
        assert port not in (None, first_port)
        assert request(second)[0] == request(serving)[0] == 200

        serving.stop()
        second.stop()
        second.start(metrics=True)

        assert port_of(second) == metrics.usual_port(second.paths) == port


def test_with_no_port_free_it_delivers_and_serves_once_there_is_one(rig, monkeypatch, caplog):
    monkeypatch.setattr('kicker._daemon.metrics_endpoint._PORTS_TRIED', 1)
    with socket.create_server(('127.0.0.1', metrics.usual_port(rig.paths))):
        rig.start(metrics=True)
        rig.await_status('up-to-date')
        assert port_of(rig) is None

    until(lambda: port_of(rig))
    assert caplog.text.count('Cannot serve metrics: the 1 ports from') == 1


def test_without_the_extra_it_says_so_and_delivers(rig, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, 'kicker._daemon.metrics_server', None)
    rig.start(metrics=True)
    rig.await_status('up-to-date')
    assert port_of(rig) is None
    assert caplog.text.count('charm-kicker[metrics]') == 1


@pytest.mark.parametrize('port', ['junk', 22])
def test_a_damaged_record_of_the_port_is_ignored(rig, port):
    remember_port(rig.paths, port)
    assert metrics.usual_port(rig.paths) in metrics.PORTS


@pytest.mark.parametrize(
    ('method', 'path', 'status', 'start'),
    [
        ('GET', '/app-0/metrics', 200, '# HELP'),
        ('GET', '/metrics?a=b', 200, '# HELP'),
        ('HEAD', '/metrics', 200, ''),
        ('GET', '/app-1/metrics', 404, 'Not Found'),
        ('POST', '/metrics', 405, 'Method'),
    ],
)
def test_what_it_answers(serving, method, path, status, start):
    found, text = request(serving, path, method)
    assert (found, text[: len(start)]) == (status, start)


@pytest.mark.parametrize(
    'junk',
    [b'', b'\x16\x03\x01\x00\xff', b'GET /metrics', b'GET / HTTP/1.1\r\nA: ' + b'a' * 100_000],
    ids=['nothing', 'tls', 'half', 'huge'],
)
def test_junk_is_refused_quietly(serving, junk, caplog):
    with connect(serving) as client, contextlib.suppress(ConnectionError):
        client.sendall(junk)
        with contextlib.suppress(OSError):  # It may have been reset already.
            client.shutdown(socket.SHUT_WR)
        assert client.recv(100)[:12] == (b'HTTP/1.1 400' if junk else b'')

    assert request(serving)[0] == 200
    gc.collect()  # asyncio logs a task's exception only then.
    assert not [record for record in caplog.records if record.levelname != 'INFO']


def test_idle_clients_keep_out_neither_a_scrape_nor_a_kick(serving, monkeypatch):
    monkeypatch.setattr('kicker._daemon.metrics_server._CONNECTION_TIMEOUT', 10 * DEADLINE)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(serving)) for _ in range(40)]
        kicks = value(serving, 'kicks_total', result='delivered')
        serving.switch.touch()
        until(lambda: value(serving, 'kicks_total', result='delivered') > kicks)
        assert idle[0].recv(1) == b''


def test_a_silent_client_is_dropped(serving, monkeypatch):
    monkeypatch.setattr('kicker._daemon.metrics_server._CONNECTION_TIMEOUT', 0.05)
    with connect(serving) as client:
        assert client.recv(1) == b''
