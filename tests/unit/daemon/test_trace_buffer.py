"""A real kick of a charm that has `ops[tracing]`."""

import contextlib
import sqlite3

import pytest

from .rig import until


def test_the_span_reaches_the_buffer_of_ops(rig, ops_unit):
    pytest.importorskip('ops_tracing')
    kicks = ops_unit.kicks()
    rig.switch.touch()
    until(lambda: ops_unit.kicks() > kicks)
    ops_unit.settle()
    with contextlib.closing(sqlite3.connect(rig.charm / '.tracing-data.db')) as buffer:
        chunks = [data for (data,) in buffer.execute('SELECT data FROM tracing')]
    assert any(b'"kick for switch"' in chunk and b'kicker.causes' in chunk for chunk in chunks)
