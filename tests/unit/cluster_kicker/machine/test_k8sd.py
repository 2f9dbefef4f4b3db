"""The client, against a socket that answers as k8sd does."""

import http.server
import json
import socketserver
import tempfile
import threading

import pytest
from cluster_kicker.core import bootstrap_config
from cluster_kicker.core.retries import StepError
from cluster_kicker.machine import k8sd


@pytest.fixture
def server(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers['Content-Length']))
            server.requests.append((self.path, json.loads(body)))
            if server.reply:
                code, reply = server.reply
                text = reply if isinstance(reply, str) else json.dumps(reply)
                self.wfile.write(f'HTTP/1.0 {code} X\r\n\r\n{text}'.encode())

    # Not under tmp_path, which can be too long for a socket's address.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(k8sd, 'SOCKET', f'{folder}/socket')
        with socketserver.UnixStreamServer(k8sd.SOCKET, Handler) as server:
            server.requests, server.reply = [], (200, {'metadata': {}})
            threading.Thread(target=server.serve_forever, args=[0.005]).start()
            yield server
            server.shutdown()


def test_bootstrap_enables_the_network_and_gives_its_timeout_in_nanoseconds(server):
    k8sd.bootstrap('cp0', '192.0.2.10:6400', bootstrap_config.for_bootstrap('{}', []))

    ((path, request),) = server.requests
    assert path == '/1.0/k8sd/cluster'
    assert request['config']['cluster-config']['network'] == {'enabled': True}
    assert request['timeout'] == 180_000_000_000


def test_being_in_the_cluster_already_is_success(server):
    server.reply = 400, {'error': 'cluster is already bootstrapped'}
    k8sd.bootstrap('cp0', '192.0.2.10:6400', {})
    server.reply = 521, {'error': 'node "w0" is part of the cluster'}
    k8sd.join('w0', '192.0.2.20:6400', 'TOKEN', {})

    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ('reply', 'cause'),
    [
        ((500, {'error': 'invalid token TOKEN', 'metadata': None}), r'invalid token \*\*\*$'),
        ((502, '<html>'), 'k8sd sent HTTP 502 with a bad body'),
        ((200, '[]'), 'k8sd sent HTTP 200 with a bad body'),
        (None, 'no answer from k8sd'),
    ],
)
def test_a_failure_carries_its_cause_and_never_the_token(server, reply, cause):
    server.reply = reply

    with pytest.raises(StepError, match=f'^cannot join the cluster: {cause}'):
        k8sd.join('w0', '192.0.2.20:6400', 'TOKEN', {})


def test_a_reply_without_a_token_is_a_failure(server):
    with pytest.raises(StepError, match='token for w0: k8sd sent none'):
        k8sd.create_token('w0', worker=True)


def test_a_missing_socket_is_reported_as_no_answer(monkeypatch, tmp_path):
    monkeypatch.setattr(k8sd, 'SOCKET', str(tmp_path / 'none'))

    with pytest.raises(k8sd.K8sdError, match='no answer from k8sd') as caught:
        k8sd.remove('w0')
    assert caught.value.code == 0
