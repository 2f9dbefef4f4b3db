"""What `kicker status` makes of a report."""

import time

import pytest

from kicker._cli import status, times
from kicker._cli.reports import Outage
from kicker._paths import Paths
from kicker._protocol.control import NotRunningError

NOW = 1_800_000_000.0  # 2027-01-15 08:00:00 UTC
PATHS = Paths('app/0')


@pytest.fixture(autouse=True)
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('TZ', 'UTC')
        time.tzset()
        yield
    time.tzset()


def delivery(unit, state, reason='', since=None, failures=0):
    fields = {'state': state, 'reason': reason, 'since': since}
    return {'unit': unit, 'verdict': fields, 'failures': failures}


def report(own, outage=None, **more):
    since = times.to_iso(NOW - 3900)
    db = {'kind': 'service', 'state': 'ready', 'reason': 'db runs', 'data': {}, 'since': since}
    new = {'kind': 'http', 'state': 'unknown', 'reason': 'not probed yet', 'data': {}}
    fields = {
        **own,
        'time': NOW - 60,
        'paused_until': None,
        'owed': [],
        'watches': {
            'db': {**db, 'probed': NOW - 2},
            'api': {**new, 'since': None, 'probed': None},
        },
        'timers': {'backup': {'due': NOW + 86400, 'every': 86400}},
        'notices': {},
        'history': [{'time': NOW - 3899, 'event': 'kick', 'unit': 'app/0', 'latency': 0.314}],
        **more,
    }
    return Outage(outage, fields) if outage else fields


def test_a_failing_handler():
    failing = delivery('app/0', 'handler-failing', "KeyError: 'port'", NOW - 250, 7)

    assert status.render(PATHS, report(failing, owed=['db', 'timer retry']), now=NOW) == (
        "app/0: handler failing since 07:55:50 (4m 10s ago): KeyError: 'port'\n"
        '  Not delivered yet: db, timer retry\n'
        '  7 attempts failed so far; more will follow.\n'
        '  For the traceback: juju debug-log --replay --level ERROR --include app/0\n'
        '\n'
        'Watch  Kind     State    Probed  Changed    Reason\n'
        'db     service  ready    2s ago  1h 5m ago  db runs\n'
        'api    http     unknown  never   never      not probed yet\n'
        '\n'
        'Timer   Due                          Repeats\n'
        'backup  2027-01-16 08:00:00 (in 1d)  every 1d\n'
        '\n'
        'Last kick: app/0 at 06:55:01 (1h 4m ago), delivered in 0.31 s'
    )


def test_an_alarm_is_under_the_first_line_with_the_way_to_forget_it():
    alarm = {'watch': 'workload', 'reason': '/srv/a b is not mounted', 'subject': '/srv/a b'}
    principal = {**delivery('db/0', 'up-to-date'), 'alarms': [alarm]}
    fields = report(delivery('app/0', 'up-to-date'), principal=principal)

    assert status.render(PATHS, fields, now=NOW).splitlines()[1] == (
        "  Alarm: /srv/a b is not mounted (if it is gone for good: kicker forget '/srv/a b')"
    )
    assert status.to_json(PATHS, fields)['alarms'] == [alarm]


def test_a_watch_that_cannot_run_is_named_under_the_first_line():
    lag = {'kind': 'custom', 'state': 'unknown', 'reason': 'it raised', 'data': {}, 'since': None}
    watches = {'lag': lag | {'probed': NOW, 'details': 'Traceback\n  File "probes.py"'}}
    fields = report(delivery('app/0', 'up-to-date'), watches=watches)

    opening, _, details, *_ = status.render(PATHS, fields, now=NOW).split('\n\n')

    assert opening == 'app/0: up to date\n  lag is unknown: it raised'
    assert details == 'The last probe of lag printed:\n  Traceback\n    File "probes.py"'


def test_a_dead_daemon():
    old = report(delivery('app/0', 'up-to-date'), NotRunningError('it is not running'))

    assert status.render(PATHS, old, now=NOW) == (
        'app/0: daemon down: it is not running\n'
        '  For the cause: journalctl --unit kicker-app-0.service --lines 30\n'
        '  To bring it back now: systemctl restart kicker-app-0.service\n'
        '\n'
        'Nothing is being watched. These readings are old, from 07:59:00 (1m ago):\n'
        'Watch  Kind     State    Changed    Last reading\n'
        'db     service  unknown  1h 5m ago  was ready: db runs\n'
        'api    http     unknown  never      was unknown: not probed yet\n'
        '\n'
        'Last kick: app/0 at 06:55:01 (1h 4m ago), delivered in 0.31 s'
    )


@pytest.mark.parametrize(
    ('fields', 'opening'),
    [
        (
            ('waiting-for-lock', '', NOW - 660),
            'waiting for the machine lock since 07:49:00 (11m ago)',
        ),
        (('held', 'the unit has not started'), 'kicks are held back: the unit has not started'),
        (('from-the-future', 'new cause'), 'from the future: new cause'),
    ],
)
def test_the_first_line_says_how_delivery_stands(fields, opening):
    text = status.render(PATHS, report(delivery('app/0', *fields)), now=NOW)

    assert text.partition('\n')[0] == f'app/0: {opening}'


@pytest.mark.parametrize(
    ('own', 'principals', 'leader'),
    [
        ('up-to-date', 'handler-failing', 'k8s/0'),
        ('agent-unreachable', 'running', 'app/0'),
        ('up-to-date', 'up-to-date', 'k8s/0'),
    ],
)
def test_the_worse_of_a_subordinate_and_its_principal_leads(own, principals, leader):
    both = report(delivery('app/0', own), principal=delivery('k8s/0', principals))

    text, fields = status.render(PATHS, both, now=NOW), status.to_json(PATHS, both)

    subjects = {line.partition(':')[0] for line in text.splitlines()}
    assert text.startswith(leader)
    assert {'app/0', 'k8s/0, kicked by app/0'} <= subjects
    assert fields['verdict']['unit'] == leader
    assert fields['principal']['state'] == principals


@pytest.mark.parametrize(
    ('seconds', 'text'),
    [(-3, '0s'), (59.6, '1m'), (90, '1m 30s'), (3601, '1h'), (90061, '1d 1h')],
)
def test_spans(seconds, text):
    assert times.span(seconds) == text


def test_a_timer_beyond_the_calendar():
    far = report(delivery('app/0', 'up-to-date'), timers={'never': {'due': 1e18, 'every': None}})

    assert 'never  9999-' in status.render(PATHS, far, now=NOW)
    assert status.to_json(PATHS, far)['timers']['never']['due'].startswith('9999-')
