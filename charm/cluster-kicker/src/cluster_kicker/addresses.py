"""This machine's addresses, as Juju knows them."""

from __future__ import annotations

import ops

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
