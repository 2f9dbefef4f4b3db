"""Drive the snap on a machine as an operator would, for tests that have no charm to do it."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from tests.testbed.host import BedError
from tests.testbed.k8s._build import build_snap
from tests.testbed.machines import Machine

SOCKET = '/var/snap/k8s/common/var/lib/k8sd/state/control.socket'
_CURL = ['curl', '--silent', '--show-error', '--unix-socket', SOCKET]
_FAULTS = '/run/k8sd-faults'
_TIMEOUT = 180 * 10**9  # Nanoseconds: twice the k8s command's, since the host may be busy.


class K8sdError(BedError):
    """k8sd refused a request."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(f'cannot call k8sd: {code} {text}')
        self.code = code
        self.text = text


def install(machine: Machine) -> None:
    """Install the snap, and return once k8sd answers."""
    machine.push(build_snap(), '/root/k8s.snap')
    machine.run(['snap', 'install', '--classic', '--dangerous', '/root/k8s.snap'])
    await_k8sd(machine)


def await_k8sd(machine: Machine) -> None:
    """Wait for k8sd to finish starting, as it must after a boot or a node reset."""
    loop = 'until "$@"; do sleep 0.1; done'
    ready = [*_CURL, '--fail', 'http://k8sd/core/1.0/ready']
    machine.run(['timeout', '120', 'sh', '-c', loop, 'sh', *ready])


def call_k8sd(machine: Machine, method: str, path: str, body: Any = None) -> Any:
    """Return the `metadata` of k8sd's reply, or raise `K8sdError`."""
    argv = [*_CURL, '--request', method, '--data-binary', '@-', f'http://k8sd{path}']
    reply = json.loads(machine.run(argv, input='' if body is None else json.dumps(body)).stdout)
    if reply['type'] == 'error':
        raise K8sdError(reply['error_code'], reply['error'])
    return reply['metadata']


def bootstrap(machine: Machine, *, network: bool = True, dns: bool = False) -> None:
    """Create a cluster. The Node has the host's name, and turns Ready only with `network`."""
    config = {'cluster-config': {'network': {'enabled': network}, 'dns': {'enabled': dns}}}
    call_k8sd(machine, 'POST', '/1.0/k8sd/cluster', {**_identity(machine), 'config': config})


def join_token(control_plane: Machine, name: str, *, worker: bool = True) -> str:
    body = {'name': name, 'worker': worker}
    return call_k8sd(control_plane, 'POST', '/1.0/k8sd/cluster/tokens', body)['token']


def join(machine: Machine, token: str) -> None:
    call_k8sd(machine, 'POST', '/1.0/k8sd/cluster/join', {**_identity(machine), 'token': token})


@contextlib.contextmanager
def failing_feature(machine: Machine, name: str) -> Iterator[None]:
    """Have a control plane's k8sd fail to deploy a feature, for the block."""
    machine.run(['install', '-D', '/dev/null', f'{_FAULTS}/{name}'])
    try:
        yield
    finally:
        machine.run(['rm', f'{_FAULTS}/{name}'])


def _identity(machine: Machine) -> dict[str, Any]:
    name = machine.run(['hostname']).stdout.strip()
    return {'name': name, 'address': f'{machine.address}:6400', 'timeout': _TIMEOUT}
