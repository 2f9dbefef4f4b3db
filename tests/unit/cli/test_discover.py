"""What `kicker discover` makes of a reading. The machine tier has the finding itself."""

import json

import pytest

from kicker import Reading, Service, Snap
from kicker.subordinate import parse_watches


@pytest.fixture
def find(mocker):
    def find(**lists):
        states = 'starting', 'running', 'stopping', 'stopped', 'failed'
        data = {**{state: [] for state in states}, 'sockets': {}, **lists}
        return mocker.patch('kicker._cli.discover._read', return_value=Reading('ready', data=data))

    return find


def test_it_prints_a_watch_file(machine, find):
    find(
        running=['lazy.service', 'pg@15-main.service', 'snap.k8s.etcd.service'],
        stopped=['snap.k8s.kubelet.service'],
        failed=['nginx.service'],
        sockets={'lazy.service': ['lazy.socket']},
    )

    assert machine.kicker('discover').out == (
        'k8s: {snap: k8s, services: [etcd, kubelet]}  # snap.k8s.kubelet.service is not running\n'
        'lazy: {service: lazy.socket}\n'
        'nginx: {service: nginx.service}  # nginx.service has failed\n'
        'pg@15-main: {service: pg@15-main.service}\n'
    )


@pytest.mark.parametrize('form', ['text', 'json'])
def test_any_names_give_a_file_that_can_be_read(machine, find, form):
    stems = [r'a@b\x2dc', r'a@b\x2ec', 'a@b_x2dc', 'null', '-dash', 'db:1', '1.10', 'x-y', 'k8s']
    units = [f'{stem}.service' for stem in [*stems, 'x' * 200, 'x' * 201, 'checks', 'no']]
    find(running=[*units, 'snap.k8s.null.service'])

    watches = parse_watches(machine.kicker('discover', '--format', form).out)

    assert set(watches.values()) == {*map(Service, units), Snap('k8s', services=['null'])}


def test_patterns_reach_the_watch(machine, find):
    read = find(running=['a.service'])
    result = machine.kicker('discover', '--ignore=b*, c', '--include=ssh', '--format=json')
    assert json.loads(result.out) == {'a': {'service': 'a.service'}}
    [workload] = read.call_args.args
    assert (workload.ignore, workload.include) == (('b*.service', 'c.service'), ('ssh.service',))


@pytest.mark.parametrize(
    ('count', 'options', 'status', 'words'),
    [
        (0, [], 1, 'cannot find a long-running service'),
        (257, [], 2, 'leave some out with --ignore'),
        (1, ['--ignore', 'a b'], 2, "'a b' is not a name"),
    ],
)
def test_what_gives_no_file_is_explained(machine, find, count, options, status, words):
    find(running=[f's{number}.service' for number in range(count)])
    result = machine.kicker('discover', *options)
    assert (result.status, result.out) == (status, '')
    assert words in result.err


def test_without_systemd_it_says_so(machine, monkeypatch):
    monkeypatch.setenv('DBUS_SYSTEM_BUS_ADDRESS', f'unix:path={machine.root}/absent')
    result = machine.kicker('discover')
    assert result.status == 2
    assert 'cannot ask systemd over D-Bus' in result.err
