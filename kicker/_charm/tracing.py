"""A kick's span, for a charm that has `ops[tracing]`."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from opentelemetry import trace  # ops has imported this already.

from .._names import OWN_TIMERS
from .._text import listed

if TYPE_CHECKING:
    from .._protocol.messages import Snapshot


def span_of(snapshot: Snapshot) -> contextlib.AbstractContextManager[object]:
    """It holds names and states only. Reasons and data come from the workload."""
    if not trace.get_current_span().is_recording():
        return contextlib.nullcontext()
    causes = _causes(snapshot)
    readings = snapshot['readings']
    states = {
        f'kicker.watch.{name}': readings[name]['state']
        for name in snapshot['changed']
        if name in readings
    }
    return trace.get_tracer('kicker').start_as_current_span(
        f'kick for {listed(causes)}',
        attributes={**states, 'kicker.causes': causes},  # Past the limit, the first are dropped.
        record_exception=False,  # ops's spans have it.
        set_status_on_exception=False,
    )


def _causes(snapshot: Snapshot) -> list[str]:
    """In the words of `kicker log`."""
    return [
        *sorted(snapshot['changed']),
        *(OWN_TIMERS.get(name, f'timer {name}') for name in snapshot['fired']),
        *(f'notice {name}' for name in sorted(snapshot['notices'])),
        *(['leader work'] if snapshot['leader_work'] else []),
    ] or ['a request']
