"""Start and stop the snap's services through snapd, as k8sd does."""

import os
import socket
import subprocess
import time

from .errors import Deadline, Error

VERSION = os.environ['SNAP_VERSION']
# From 1.36 the network feature takes kube-proxy's place.
_NODE = ['containerd', 'kubelet', *(['kube-proxy'] if int(VERSION.split('.')[1]) < 36 else [])]
WORKER = [*_NODE, 'k8s-apiserver-proxy']
CONTROL_PLANE = [*_NODE, 'etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler']
# k8sd's own retries: snapd refuses while another change of the snap is in progress.
_TRIES = 5
_PAUSE = 5.0


def start(services: list[str], deadline: Deadline | None = None) -> None:
    _snap(['start', '--enable'], services, deadline)


def restart(service: str) -> None:
    _snap(['restart'], [service])


def stop_all() -> None:
    _snap(['stop', '--disable'], sorted({*WORKER, *CONTROL_PLANE}))


def check_ports_free(ports: dict[str, int]) -> None:
    for service, port in ports.items():
        try:
            socket.create_server(('', port)).close()
        except OSError as error:
            raise Error(f'port {port} (needed by: {service}) is already in use') from error


def command_line(service: str) -> list[str]:
    """Return the arguments of the service's running process, if it has one."""
    show = ['systemctl', 'show', '--value', '--property=MainPID', f'snap.k8s.{service}.service']
    pid = subprocess.run(show, capture_output=True, text=True).stdout.strip()
    try:
        with open(f'/proc/{pid}/cmdline') as file:
            return file.read().split('\0')
    except OSError:
        return []


def _snap(verb: list[str], services: list[str], deadline: Deadline | None = None) -> None:
    argv = ['snap', *verb, *(f'k8s.{service}' for service in services)]
    for tries_left in reversed(range(_TRIES)):
        if deadline:
            deadline.check()
        result = subprocess.run(argv, capture_output=True, text=True)
        if result.returncode == 0:
            return
        if not tries_left:
            raise Error(f'command {" ".join(argv)} failed: {result.stderr.strip()}')
        time.sleep(_PAUSE)
