"""Workload beside thousands of instances of a template, which a stand-in for systemd lists."""

import contextlib

import pytest
from jeepney import HeaderFields, new_method_return

from kicker import Workload
from kicker._probes.systemd.shared_connection import SharedConnection
from kicker._probes.systemd.unit import name_of, path_of
from kicker._probes.workload.finder import MAX_SERVICES
from kicker._probes.workload.summary import summarise
from tests.unit.probes.feed import NEVER, Feed
from tests.unit.probes.systemd.fake_systemd import FakeSystemd

PATTERN = 'a-worker-of-the-pool@*.service'
PROPERTIES = {'LoadState': 'loaded', 'Type': 'simple', 'Restart': 'no'}
# Reading thousands of services takes seconds on an idle host.
DEADLINE = 180


def instances(count):
    return [PATTERN.replace('*', str(number)) for number in range(count)]


class Pool(FakeSystemd):
    def _answer(self, call):
        fields = call.header.fields
        member, path = fields[HeaderFields.member], fields[HeaderFields.path]
        if member.startswith('ListUnits'):
            names = call.body[0] or self.states
            rows = [(n, '', 'loaded', *self.states[n], '', path_of(n), 0, '', '/') for n in names]
            return new_method_return(call, 'a(ssssssouso)', (rows,))
        if member == 'Get' and (value := {**PROPERTIES, 'Id': name_of(path)}.get(call.body[1])):
            return new_method_return(call, 'v', (('s', value),))
        return super()._answer(call)


@pytest.fixture
def pool(sockets):
    with contextlib.closing(Pool(sockets / 'bus')) as pool:
        yield pool


def follow(start, pool, count):
    pool.states, feed = dict.fromkeys(instances(count), ('active', 'running')), Feed(DEADLINE)
    feed.runner = start(Workload(period=NEVER, timeout=NEVER), feed).runner
    pool.accept()
    return feed


def test_2400_instances_fit_and_a_burst_of_failures_is_few_readings(monitor, start, pool):
    feed = follow(start, pool, 2400)
    feed.until('ready', running=[PATTERN], instances={PATTERN: {'running': 2400}})

    def fail(names):
        """Return how many readings were pushed at once."""
        before, connection = len(feed.readings), feed.runner.shared(SharedConnection)
        body = '', {'ActiveState': ('s', 'failed'), 'SubState': ('s', 'failed')}
        for name in names:
            pool.states[name] = 'failed', 'failed'
            connection._on_signal('PropertiesChanged', path_of(name), body)
        return len(feed.readings) - before

    first, *others = instances(2400)
    assert monitor.call(lambda: fail([first])) == 1
    feed.until('not-ready', f'{first} has failed', failed=[first], running=[PATTERN])
    assert monitor.call(lambda: fail(others)) < 240
    assert all(each.is_down for each in monitor.call(feed.runner.units).values())
    feed.until('not-ready', 'and 2397 more', running=[], instances={PATTERN: {'failed': 2400}})


def test_it_refuses_more_than_its_limit(start, pool):
    reading = follow(start, pool, MAX_SERVICES + 1).until('unknown')
    assert reading.reason == 'cannot follow over 5000 services: add a pattern to ignore'


def test_names_are_folded_only_when_they_do_not_fit():
    reading = summarise(dict.fromkeys(instances(300), 'running'), {})
    assert reading.data['running'] == instances(300)
    assert set(reading.data) == {'failed', 'stopped', 'stopping', 'starting', 'running', 'sockets'}


def test_names_that_cannot_be_folded_are_refused():
    found = {name.replace('@', '-'): 'running' for name in instances(2400)}
    assert summarise(found, {}).reason.endswith('over 64 KiB: add a pattern to ignore')
