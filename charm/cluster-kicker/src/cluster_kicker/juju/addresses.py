"""This machine's addresses, as Juju knows them."""

from __future__ import annotations

import contextlib

import ops

from cluster_kicker.core.retries import StepError
from cluster_kicker.machine import host


def own(model: ops.Model) -> str:
    """Return the address that other nodes connect to, in brackets if it is IPv6."""
    try:
        binding = model.get_binding('peers')
        address = binding and binding.network.bind_address
    except ops.ModelError as error:
        raise StepError(f"cannot find this machine's address: {error}") from None
    if not address:
        raise StepError("cannot find this machine's address: Juju knows of none")
    return f'[{address}]' if ':' in str(address) else str(address)


def for_clients(model: ops.Model) -> list[str]:
    """Return the public and ingress addresses. On a cloud, these may be on no local interface."""
    found: list[str] = []
    # ops has no API for the public address, and not every machine has one.
    with contextlib.suppress(StepError):
        found += host.run('find the public address', ['unit-get', 'public-address']).split()
    for endpoint in ('api', 'workers', 'peers'):
        with contextlib.suppress(ops.ModelError):
            if binding := model.get_binding(endpoint):
                found += map(str, binding.network.ingress_addresses)
    return found
