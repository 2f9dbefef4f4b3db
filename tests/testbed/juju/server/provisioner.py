"""Making a container into a Juju machine, and deleting it."""

from __future__ import annotations

import asyncio
import io
import subprocess
import tarfile
import traceback
from pathlib import Path

from tests.testbed.debian import RELEASES, Release
from tests.testbed.juju.agent import CLIENT, TOOLS
from tests.testbed.machines import Lxd

from .entities import Machine

_PACKAGE = Path(__file__).parents[1]

_SERVICE = """\
[Unit]
Description=juju agent for machine-{machine}
After=network.target

[Service]
Environment=PYTHONPATH={library}
ExecStart=/usr/bin/python3 -m jujud.agent {controller} {model} {machine}
Restart=on-failure
RestartSec=1
LimitNOFILE=64000
TimeoutSec=300

[Install]
WantedBy=multi-user.target
"""

# What cloud-init would do. The arguments are the client's path, the service's name and its text.
_INSTALL = """
tar -x -C /
mkdir -p /var/lib/juju/agents /var/log/juju /etc/sudoers.d
ln -s "$1" /usr/bin/juju-exec
ln -s "$1" /usr/bin/juju-introspect
id ubuntu >/dev/null 2>&1 || useradd --create-home --shell /bin/bash ubuntu
echo 'ubuntu ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/ubuntu
printf %s "$3" > "/etc/systemd/system/$2"
systemctl --quiet enable --now "$2"
"""
_LIBRARY = TOOLS / 'lib'


class Provisioner:
    def __init__(self, lxd: Lxd, client: Path) -> None:
        self._lxd = lxd
        self._tools = _archive_tools(client)

    async def provision(self, machine: Machine, model_uuid: str, release: str) -> None:
        machine.instance_status.set('allocating', 'Creating container')
        try:
            await asyncio.to_thread(self._launch, machine, model_uuid, RELEASES[release])
        except Exception as error:
            traceback.print_exc()
            machine.instance_status.set('provisioning error', str(error))
            machine.agent.set('down', 'agent is not communicating with the server')
        else:
            machine.instance_status.set('running', 'Running')

    async def release(self, machine: Machine) -> None:
        if machine.provisioning:
            await machine.provisioning
        if machine.instance:
            await asyncio.to_thread(machine.instance.delete)
        if machine.link:
            machine.link.close()

    def _launch(self, machine: Machine, model_uuid: str, release: Release) -> None:
        machine.instance = self._lxd.launch(machine.hostname, release)
        service = _SERVICE.format(
            library=_LIBRARY, controller=self._lxd.gateway, model=model_uuid, machine=machine.id
        )
        name = f'jujud-machine-{machine.id}.service'
        argv = machine.instance.exec_argv(
            ['sh', '-ec', _INSTALL, 'sh', str(CLIENT), name, service]
        )
        result = subprocess.run(argv, input=self._tools, capture_output=True)
        if result.returncode:
            raise RuntimeError(f'cannot install the agent: {result.stderr.decode().strip()}')


def _archive_tools(client: Path) -> bytes:
    """The client, and the agent's code as the namespace package `jujud`."""
    files = {CLIENT: client}
    for part in ('agent', 'common'):
        for source in (_PACKAGE / part).rglob('*.py'):
            files[_LIBRARY / 'jujud' / source.relative_to(_PACKAGE)] = source
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode='w') as archive:
        for target, source in files.items():
            entry = tarfile.TarInfo(str(target.relative_to('/')))
            entry.size = source.stat().st_size
            entry.mode = 0o755 if source is client else 0o644
            with source.open('rb') as content:
                archive.addfile(entry, content)
    return buffer.getvalue()
