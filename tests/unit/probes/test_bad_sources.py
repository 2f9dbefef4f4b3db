"""Every kind that speaks HTTP, against every way in which a server can misbehave."""

import socket

import pytest

from kicker import HTTP, K8sd, KubeApi, KubeNodes, Service, Snap
from kicker._probes.systemd import snapd
from tests.unit.probes import servers
from tests.unit.probes.feed import DEADLINE, NEVER, eventually
from tests.unit.probes.kubernetes.fake_kubernetes import write_kubeconfig

KINDS = ['http', 'snap', 'k8sd', 'api', 'nodes']


@pytest.fixture
def watch_all(start, serve, sockets, tmp_path, monkeypatch):
    monkeypatch.setattr(snapd, 'SOCKET', f'{sockets}/s')
    monkeypatch.setattr(snapd, 'STATE_FILE', f'{tmp_path}/state.json')
    monkeypatch.setattr(snapd, 'DATA_FOLDER', f'{tmp_path}')

    def watch_all(handler, timeout):
        tcp, unix = serve(handler), serve(handler, path=sockets / 's')
        config = write_kubeconfig(tmp_path / 'conf', tcp.url)
        options = {'timeout': timeout, 'period': NEVER}
        watches = [
            HTTP(tcp.url, fields=['a'], **options),
            Snap('app', **options),
            K8sd(socket=sockets / 's', **options),
            KubeApi(config, **options),
            KubeNodes(config, **options),
        ]
        return dict(zip(KINDS, map(start, watches), strict=True)), [tcp, unix]

    return watch_all


@pytest.mark.parametrize('handler', [servers.hang, servers.drip_head, servers.drip_body])
def test_a_slow_source_is_cut_off_and_its_watch_recovers(watch_all, handler):
    feeds, sources = watch_all(handler, 0.1)
    feeds['http'].until('not-ready', 'did not answer within 0.1 s')
    feeds['snap'].until('unknown', 'snapd did not answer within 0.1 s')
    feeds['k8sd'].until('unknown', 'k8sd did not answer within 0.1 s')
    feeds['api'].until('not-ready', 'is not serving')
    feeds['nodes'].until('unknown', 'is not serving')
    for source in sources:
        source.handler = servers.not_http
    for feed in feeds.values():
        assert any('other than HTTP' in feed.check().reason for _ in range(50))


@pytest.mark.parametrize(
    ('handler', 'reason', 'kinds'),
    [
        (servers.not_http, 'something other than HTTP', KINDS),
        (servers.negative_chunk, 'something other than HTTP', KINDS),
        (servers.endless, 'sent more than', KINDS),
        (servers.not_json, 'something other than JSON', ['snap', 'k8sd', 'nodes']),
        (servers.too_deep, 'something other than JSON', ['snap', 'k8sd', 'nodes']),
        (servers.wrong_shape, 'unexpected shape', ['snap', 'k8sd', 'nodes']),
        (servers.not_json, 'cannot read /readyz', ['api']),
    ],
)
def test_junk_is_unknown_with_its_cause(watch_all, handler, reason, kinds):
    feeds, _ = watch_all(handler, DEADLINE)
    for kind in kinds:
        reading = feeds[kind].until()
        assert (reading.state, reason in reading.reason) == ('unknown', True), reading


@pytest.mark.parametrize('handler', [servers.not_json, servers.too_deep])
def test_junk_in_place_of_a_workloads_json_is_not_ready(watch_all, handler):
    feeds, _ = watch_all(handler, DEADLINE)
    feeds['http'].until('not-ready', 'something other than JSON')


@pytest.mark.parametrize('handler', [servers.hang, servers.drip_body, servers.not_json])
def test_probes_that_fail_leave_no_connection_open(watch_all, handler):
    feeds, sources = watch_all(handler, 0.05)
    for feed in feeds.values():
        for _ in range(3):
            feed.check()
        feed.stop()

    connections = [each for source in sources for each in source.connections]
    assert len(connections) >= len(feeds)
    eventually(lambda: all(map(servers.was_left, connections)))


def test_a_source_that_hangs_up_is_down(watch_all):
    feeds, _ = watch_all(servers.hang_up, DEADLINE)
    feeds['http'].until('not-ready', 'connection closed')
    feeds['snap'].until('unknown', 'cannot ask snapd: connection closed')
    feeds['k8sd'].until('not-ready', 'stopped')
    feeds['api'].until('not-ready', 'is not serving')
    feeds['nodes'].until('unknown', 'is not serving')


def test_a_bus_that_hangs_or_speaks_junk_is_unknown(start, sockets):
    with socket.create_server(f'{sockets}/bus', family=socket.AF_UNIX) as bus:
        feed = start(Service('app', timeout=0.05, period=NEVER))
        feed.until('unknown', 'systemd did not answer within 0.05 s')
        with bus.accept()[0] as connection:
            connection.sendall(b'\xff' * 100 + b'\r\n')
            feed.until('unknown', 'cannot ask systemd over D-Bus: authentication refused')
