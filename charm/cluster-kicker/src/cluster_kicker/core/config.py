"""Parse and validate the charm's options."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from . import bootstrap_config

CONTROL_PLANE = 'control-plane'
WORKER = 'worker'

_CHANNEL = re.compile(r'\w[\w.-]*(/\w[\w.-]*){0,2}', re.ASCII)  # track/risk/branch


class Config(NamedTuple):
    """The validated options. An invalid one is left empty, so that the charm keeps running."""

    role: str
    channel: str
    min_workers: int
    bootstrap: str
    """`bootstrap-config`, as JSON."""
    problem: str
    """What is wrong with the options and how to fix it. Empty if they are valid."""


def parse(
    options: Mapping[str, object], *, app: str, fixed_role: str, fixed_bootstrap: str
) -> Config:
    """Validate the options. A `fixed_` argument, if set, is a value that can no longer change."""
    role, channel = str(options['role']), str(options['channel'])
    min_workers = int(str(options['min-workers']))
    problems: list[str] = []
    if fixed_role and role != fixed_role:
        problems.append(
            f'role cannot change in a cluster: run `juju config {app} role={fixed_role}`, '
            f'or remove {app} and deploy it again in the other role'
        )
        role = fixed_role
    elif role not in (CONTROL_PLANE, WORKER):
        problems.append(
            f'role {role[:40]!r} is unknown: run `juju config {app} role=control-plane` '
            'or `role=worker`'
        )
        role = ''
    if not _CHANNEL.fullmatch(channel):
        problems.append(
            f'channel {channel[:40]!r} is not like 1.35-classic/stable: '
            f'run `juju config {app} --reset channel`'
        )
        channel = ''
    if min_workers < 0 and role != WORKER:
        problems.append(f'min-workers is negative: run `juju config {app} min-workers=0`, or more')
    bootstrap = ''
    if role == CONTROL_PLANE:
        try:
            bootstrap = bootstrap_config.parse(str(options['bootstrap-config']))
        except ValueError as error:
            problems.append(f'bootstrap-config is wrong: {error}')
    if bootstrap and fixed_bootstrap and bootstrap != fixed_bootstrap:
        keys = ', '.join(bootstrap_config.changed_keys(fixed_bootstrap, bootstrap))
        problems.append(
            f'bootstrap-config cannot change after the bootstrap: restore {keys[:100]!a}'
        )
    return Config(role, channel, max(min_workers, 0), bootstrap, '; '.join(problems))
