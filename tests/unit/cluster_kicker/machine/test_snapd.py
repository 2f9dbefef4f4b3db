"""Store look-ups and installs, against replies in snapd's format."""

import json

import pytest
from cluster_kicker.core.retries import StepError
from cluster_kicker.machine import host, snapd, unix_http
from cluster_kicker.machine.releases import Release

CHANNELS = {
    '1.35-classic/stable': {'version': 'v1.35.7', 'revision': '350'},
    '1.35-classic/beta': {'version': 'v1.35.8', 'revision': '351'},
    'latest/edge': {'version': 'v1.37.0', 'revision': '370'},
}


@pytest.fixture
def store(mocker):
    reply = json.dumps({'result': [{'name': 'k8s', 'channels': CHANNELS}]})
    return mocker.patch.object(unix_http, 'request', return_value=(200, reply))


@pytest.mark.parametrize(
    ('channel', 'version', 'revision'),
    [
        ('1.35-classic/stable', 'v1.35.7', '350'),
        ('1.35-classic', 'v1.35.7', '350'),
        ('1.35-classic/candidate', 'v1.35.7', '350'),
        ('1.35-classic/edge', 'v1.35.8', '351'),
        ('edge', 'v1.37.0', '370'),
        ('1.35-classic/edge/fix-1', 'v1.35', ''),
    ],
)
def test_a_channel_is_looked_up_as_snapd_would_resolve_it(store, channel, version, revision):
    assert snapd.newest(channel) == Release(channel, version, revision)


@pytest.mark.parametrize('channel', ['stable', '1.35/stable', '1.35-classic/stabel', 'edge/fix-1'])
def test_a_channel_that_is_not_listed_is_an_error(store, channel):
    with pytest.raises(StepError, match='it lists no such channel'):
        snapd.newest(channel)


def test_snapds_own_error_is_passed_on(store):
    store.return_value = 400, json.dumps({'result': {'message': 'unable to contact snap store'}})

    with pytest.raises(StepError, match='in the store: unable to contact snap store'):
        snapd.newest('stable')


@pytest.mark.parametrize(
    ('installed', 'revision', 'commands'),
    [
        (False, '', ['install --classic --channel=c k8s']),
        (True, '', ['refresh --amend --classic --channel=c k8s']),
        (True, '7', ['refresh --amend --classic --revision=7 k8s', 'switch --channel=c k8s']),
    ],
)
def test_a_refresh_may_replace_a_snap_that_came_from_a_file(mocker, installed, revision, commands):
    mocker.patch.object(snapd, 'is_installed', return_value=installed)
    run = mocker.patch.object(host, 'run')

    snapd.install_channel('c', revision)

    assert [' '.join(call.args[1][1:]) for call in run.call_args_list] == commands
