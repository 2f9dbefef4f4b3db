"""This machine's addresses, as Juju knows them."""

from __future__ import annotations

import contextlib

import ops

from . import machine
from .retries import StepError


def own(model: ops.Model) -> str:
    """The one that the other nodes use, as it stands in a URL."""
    try:
        binding = model.get_binding('peers')
        address = binding and binding.network.bind_address
    except ops.ModelError as error:
        raise StepError(f"cannot find this machine's address: {error}") from None
    if not address:
        raise StepError("cannot find this machine's address: Juju knows of none")
    return f'[{address}]' if ':' in str(address) else str(address)


def for_clients(model: ops.Model) -> list[str]:
    """The public and ingress addresses, which a cloud may give to none of its interfaces."""
    found: list[str] = []
    with contextlib.suppress(StepError):  # ops has no call for it, and not every machine has one.
        found += machine.run('find the public address', ['unit-get', 'public-address']).split()
    for endpoint in ('api', 'workers', 'peers'):
        with contextlib.suppress(ops.ModelError):
            if binding := model.get_binding(endpoint):
                found += map(str, binding.network.ingress_addresses)
    return found
