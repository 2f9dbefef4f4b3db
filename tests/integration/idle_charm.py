"""A charm that does nothing. It keeps a machine from being removed, or consumes `api`."""

from __future__ import annotations

import pathlib
import zipfile

import jubilant
import yaml

NAME = 'idle-charm'

_METADATA = {
    'name': NAME,
    'summary': 'Does nothing.',
    'description': 'Does nothing.',
    'requires': {'api': {'interface': 'cluster_kicker_api'}},
}
_BASES = [
    {'name': 'ubuntu', 'channel': channel, 'architectures': ['amd64', 'arm64']}
    for channel in ('24.04', '22.04')
]


def deploy(juju: jubilant.Juju, folder: pathlib.Path, machines: list[str]) -> None:
    path = folder / f'{NAME}.charm'
    dispatch = zipfile.ZipInfo('dispatch')
    dispatch.external_attr = 0o100755 << 16
    with zipfile.ZipFile(path, 'w') as charm:
        charm.writestr('metadata.yaml', yaml.safe_dump(_METADATA))
        charm.writestr('manifest.yaml', yaml.safe_dump({'bases': _BASES}))
        charm.writestr(dispatch, '#!/bin/sh\nstatus-set active\n')
    base = juju.status().machines[machines[0]].base
    assert base is not None
    juju.deploy(path, num_units=len(machines), to=machines, base=f'{base.name}@{base.channel}')
