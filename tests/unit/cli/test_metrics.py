"""`kicker metrics`."""

import sys
import urllib.request


def test_it_prints_them_though_they_are_not_served(up):
    status, out, _ = up.kicker('metrics')
    assert status == 0
    assert 'kicker_watch_state{kind="file",state="not-ready",watch="switch"} 1.0\n' in out

    fields = up.kicker('metrics', '--format', 'json').json
    assert (fields['unit'], fields['port']) == ('app/0', None)
    assert {'name': 'kicker_paused', 'labels': {}, 'value': 0} in fields['samples']


def test_it_prints_what_is_served(down):
    down.start(metrics=True)
    down.await_status('up-to-date')
    port = down.kicker('metrics', '--format', 'json').json['port']

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f'http://127.0.0.1:{port}/metrics') as response:
        assert response.read().decode() == down.kicker('metrics').out


def test_a_daemon_that_is_down_has_none(down):
    assert down.kicker('metrics') == (3, '', 'kicker: kicker-app-0.service is not running\n')


def test_it_names_the_missing_extra(up, monkeypatch):
    monkeypatch.delitem(sys.modules, 'kicker._protocol.exposition', raising=False)
    monkeypatch.setitem(sys.modules, 'prometheus_client', None)
    status, out, err = up.kicker('metrics')
    assert (status, out) == (2, '')
    assert 'charm-kicker[metrics]' in err


def test_it_hands_over_to_the_units_own_code_if_only_that_has_the_extra(up, monkeypatch, mocker):
    monkeypatch.delitem(sys.modules, 'kicker._protocol.exposition', raising=False)
    monkeypatch.setitem(sys.modules, 'prometheus_client', None)
    (up.paths.code / 'prometheus_client').mkdir(parents=True)
    run = mocker.patch('os.execvp')
    up.kicker('metrics')
    arguments = ['metrics', '--unit', 'app/0', '--format', 'text']
    run.assert_called_once_with('sh', ['sh', up.paths.code / 'kicker-command', *arguments])


def test_it_says_when_another_units_daemon_is_of_an_older_release(up, mocker):
    mocker.patch('kicker._protocol.control.ask', return_value=up.report())
    status, _, err = up.kicker('metrics')
    assert status == 2
    assert 'the charm of app/0 is too old' in err
