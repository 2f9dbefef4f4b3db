"""A kick's span."""

import ops
import pytest
from opentelemetry import trace
from ops import testing

import kicker
import kicker.testing

from .charms import context

needs_tracing = pytest.mark.skipif(not ops.tracing, reason='ops[tracing] is not installed')


def setup(charm):
    watches = {'db': kicker.TCP('127.0.0.1:1'), 'web': kicker.TCP('127.0.0.1:2')}
    charm.kicker = kicker.Kicker(charm, watches)
    charm.when(charm.kicker.on.notice, lambda event: None)


def kick_spans(ctx):
    return [span for span in ctx.trace_data if span.name.startswith('kick for ')]


@needs_tracing
def test_a_kick_has_a_span_that_names_its_causes_and_holds_its_handlers():
    with kicker.testing.Daemon(ctx := context(setup)) as daemon:
        state = daemon.kick(ctx.run(ctx.on.start(), testing.State()))
        daemon['db'] = kicker.Reading('not-ready', 'hunter2', {'password': 'hunter2'})
        daemon.notify('failover', state, data={'token': 'hunter2'})

    span = kick_spans(ctx)[-1]
    assert span.name == 'kick for db, notice failover'
    assert dict(span.attributes) == {
        'kicker.causes': ('db', 'notice failover'),
        'kicker.watch.db': 'not-ready',
    }
    *_, handler = (each for each in ctx.trace_data if each.name == 'notice: Handler')
    assert handler.parent.span_id == span.context.span_id
    assert not any('hunter2' in each.to_json() for each in (span, handler))


@needs_tracing
def test_a_timer_is_named_and_a_hook_has_no_such_span():
    with kicker.testing.Daemon(ctx := context(setup)) as daemon:
        state = ctx.run(ctx.on.start(), testing.State())
        hook = ctx.trace_data[-1].context.trace_id
        assert hook not in [span.context.trace_id for span in kick_spans(ctx)]
        daemon.fire('backup', daemon.kick(state))
    assert kick_spans(ctx)[-1].name == 'kick for timer backup'


def test_no_span_is_made_when_nothing_records(start_harness, mocker):
    unit, get_tracer = start_harness(setup), mocker.spy(trace, 'get_tracer')
    mocker.patch.object(trace, 'get_current_span', return_value=trace.INVALID_SPAN)
    unit.notify('failover')
    assert not unit.daemon.kick_owed
    get_tracer.assert_not_called()
