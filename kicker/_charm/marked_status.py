"""While kicks fail, keeps the mark on the status in Juju, and off the one the charm reads."""

from __future__ import annotations

import contextlib
from typing import Any

import ops

from .._protocol import stale_mark


def keep_marked(model: ops.Model) -> None:
    """Mark what this dispatch sets, in the same call, so that the history gets no more entries."""
    backend = model._backend
    status_set = backend.status_set
    shown: tuple[str, str] | None = None

    def set_marked(status: Any, message: Any = '', *, is_app: bool = False) -> None:
        nonlocal shown
        if is_app or not isinstance(message, str):  # ops says what is wrong with that.
            status_set(status, message, is_app=is_app)
        elif (marked := (status, stale_mark.add(message))) != shown:
            status_set(*marked, is_app=False)
            shown = marked

    backend.status_set = set_marked
    with contextlib.suppress(ops.ModelError):
        found = model.unit.status
        shown = found.name, found.message
        if found.name in stale_mark.SETTABLE:  # ops answers the charm with what it last set.
            message = stale_mark.remove(found.message)
            model.unit.status = ops.StatusBase.from_name(found.name, message)
