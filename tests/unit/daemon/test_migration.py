"""What format 1 stored opens whole. The samples are as those commits' daemons wrote them."""

import errno
import itertools
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from kicker import File
from kicker._charm.definitions import current_reading
from kicker._daemon.watch_set import WatchSet
from kicker._names import MAX_PER_UNIT, LimitError
from kicker._protocol import format_1, inbox, metrics, state
from kicker._protocol.settings import Settings, digest, undefined
from kicker._watches.specs import normalised, to_spec

from .rig import until
from .stored import Stored

SAMPLES = Path(__file__).with_name('format_1')
COMMITS = ['dc9b1e2', '3ad985e', '2e61951']
SPECS = [json.loads(line) for line in (SAMPLES / 'specs.jsonl').read_text().splitlines()]
OLD_FILES = ['state.json', 'baselines.json', 'user-notices.json', 'metrics.json']
WATCHES = {
    'own/root': File('/'),
    'own/absent': File('/srv/absent', content=True, period=7),
    'own/later': File('/srv/absent-*', glob=True, stable=2),
}


def sample(commit, name):
    return json.loads((SAMPLES / commit / name).read_text())


@pytest.fixture
def unpack(monkeypatch):
    """Puts a sample in place, 100 s and a reboot after it was written."""

    def unpack(paths, commit='2e61951'):
        shutil.rmtree(paths.state_folder, ignore_errors=True)
        shutil.copytree(SAMPLES / commit, paths.state_folder)
        now = sample(commit, 'state.json')['saved']['wall'] + 100
        monkeypatch.setattr(time, 'time', lambda: now)

    return unpack


def old_files(paths):
    return [name for name in OLD_FILES[1:] if (paths.state_folder / name).exists()]


def define(daemon, specs):
    daemon.store.migrate_digests(specs)
    WatchSet(lambda *_: None, lambda *_: None).define(specs, lambda _: daemon.ledger)
    daemon.store.save()
    return {name for name in specs if daemon.ledger.baselines.previous(name) is not None}


@pytest.mark.parametrize('commit', COMMITS)
def test_a_sample_opens_whole_and_becomes_one_file(paths, unpack, commit, caplog):
    unpack(paths, commit)
    Stored(paths).store.save()
    assert sorted(os.listdir(paths.state_folder)) == ['inbox', 'settings.json', 'state.json']
    assert state.load(paths).is_current

    daemon = Stored(paths)
    ledger, is_first = daemon.ledger, commit == 'dc9b1e2'
    assert {name: (t.every, t.jitter) for name, t in ledger.timers.items()} == {
        'own/retry': (None, 0),
        'own/backup': (3600, 0 if is_first else 5),
        'own/late': (None, 0),
    }
    assert daemon.remaining('own/retry') == pytest.approx(400, abs=30)
    assert ledger.paused_until - ledger.timers['own/retry'].due == pytest.approx(6700, abs=30)
    assert list(ledger.pending('timer')) == ['own/renew']
    assert daemon.store.kept_down.names() == ({'etcd.service'} if commit == '2e61951' else set())

    again = inbox.batch([{'do': 'notify', 'key': 'own/vip', 'data': {}}])
    daemon.store.apply({**again, 'id': sample(commit, 'state.json')['obeyed'][-1]})
    notices = {'own/vip': (3, {'state': 'MASTER'})}
    if not is_first:
        assert daemon.send('postgres', 'own/vip', id='a' * 16) == {'handled': False}
        notices['own/vip from postgres'] = (2, {'state': 'BACKUP'})
        assert daemon.store.metrics == {'port': sample(commit, 'metrics.json')['port']}
        assert ledger.baselines.acknowledged.keys() == WATCHES.keys()
    assert ledger.notices == notices
    assert not caplog.text


@pytest.mark.parametrize('commit', COMMITS[1:])
@pytest.mark.parametrize('settings', ['as stored', 'from the new hook'])
def test_a_real_daemon_compares_with_the_baselines_of_a_sample(rig, commit, settings):
    def previous():
        snapshot = rig.ask({'do': 'snapshot', 'kick': True})
        return snapshot['readings'].keys() == WATCHES.keys() and snapshot['previous']

    shutil.copytree(SAMPLES / commit, rig.paths.state_folder)
    old = Settings({name: Settings.load(rig.paths).watches[name] for name in WATCHES})
    new = Settings({name: to_spec(watch) for name, watch in WATCHES.items()})
    rig.dispatch('exit 1')  # Nothing is acknowledged, so the baselines stay.
    rig.settings = lambda: old if settings == 'as stored' else new
    rig.start()
    rig.ask({'do': 'sync', 'settings': new.to_json()})
    stored = sample(commit, 'baselines.json')['watches']
    assert until(previous) == {name: each['reading'] for name, each in stored.items()}


@pytest.mark.parametrize('stored', SPECS, ids=lambda stored: stored['spec']['kind'])
def test_the_digest_of_every_kind_is_recognised(stored):
    spec = normalised(stored['spec'])
    assert spec != stored['spec']
    assert format_1.is_digest_of(~stored['digest'], spec)
    assert format_1.is_digest_of(~digest(spec), spec)
    assert not format_1.is_digest_of(~stored['digest'], {**spec, 'threshold': 9})


def test_a_baseline_waits_for_its_watch_to_be_defined_and_goes_if_that_has_changed(paths, unpack):
    unpack(paths)
    define(Stored(paths), dict.fromkeys(WATCHES, undefined('not configured')))
    specs = {name: to_spec(watch) for name, watch in (WATCHES | {'own/root': File('/a')}).items()}
    assert define(Stored(paths), specs) == {'own/absent', 'own/later'}
    stored = state.load(paths).sections['baselines']
    assert {name: each['definition'] for name, each in stored.items()} == {
        name: digest(specs[name]) for name in ('own/absent', 'own/later')
    }


class Killed(BaseException):
    pass


def test_a_daemon_that_is_killed_at_any_step_loses_nothing(paths, unpack, monkeypatch):
    def dying(call, steps, last):
        def step(*arguments, **options):
            if next(steps) >= last:
                raise Killed
            return call(*arguments, **options)

        return step

    unpack(paths)
    whole = state.load(paths).sections
    for last in itertools.count():
        unpack(paths)
        steps = itertools.count()
        with monkeypatch.context() as patch:
            for owner, name in (os, 'fchmod'), (os, 'fsync'), (Path, 'replace'), (Path, 'unlink'):
                patch.setattr(owner, name, dying(getattr(owner, name), steps, last))
            try:
                Stored(paths)
                break
            except Killed:
                pass
        Stored(paths)
        assert (state.load(paths), old_files(paths)) == ((whole, True), [])
    assert last == 7  # Four steps to replace one file, and three to delete the others.


@pytest.mark.parametrize('good_syncs', [0, 1])
def test_the_old_files_stay_until_the_new_one_is_durable(paths, unpack, mocker, good_syncs):
    unpack(paths)
    whole, full = state.load(paths).sections, OSError(errno.ENOSPC, 'No space left on device')
    fsync = mocker.patch('os.fsync')
    fsync.side_effect = itertools.chain([None] * good_syncs, itertools.repeat(full))
    Stored(paths)
    daemon = Stored(paths)
    assert old_files(paths) == OLD_FILES[1:]
    assert state.load(paths).sections == whole
    assert daemon.ledger.notices.keys() == whole['notices'].keys()

    fsync.side_effect = None
    daemon.store.save()
    assert old_files(paths) == []
    assert state.load(paths).sections['baselines'] == whole['baselines']


@pytest.mark.parametrize('text', ['', '{"format": 1, "wat', '{"format": 1}', '{"format": 9}'])
@pytest.mark.parametrize('damaged', OLD_FILES)
def test_a_damaged_file_is_kept_and_costs_only_what_it_held(paths, unpack, damaged, text):
    unpack(paths)
    (paths.state_folder / damaged).write_text(text)
    Stored(paths)
    daemon = Stored(paths)
    has_content = {
        'state.json': 'own/retry' in daemon.ledger.timers,
        'baselines.json': daemon.ledger.baselines.acknowledged,
        'user-notices.json': 'own/vip from postgres' in daemon.ledger.notices,
        'metrics.json': daemon.store.metrics,
    }
    assert [name for name in OLD_FILES if not has_content[name]] == [damaged]
    assert (paths.state_folder / f'unreadable-{damaged}').read_text() == text
    assert old_files(paths) == []


def test_a_users_notice_that_has_lost_its_sender_does_not_become_roots(paths, unpack):
    unpack(paths)
    file = paths.state_folder / 'user-notices.json'
    file.write_text(file.read_text().replace(' from postgres', ''))
    assert Stored(paths).ledger.notices == {'own/vip': (3, {'state': 'MASTER'})}


def test_hooks_and_the_command_read_format_1_and_leave_it_to_its_daemon(paths, unpack):
    def notify(key):
        inbox.leave(paths, inbox.batch([{'do': 'notify', 'key': key, 'data': {}}]))

    unpack(paths)
    assert metrics.usual_port(paths) == sample('2e61951', 'metrics.json')['port']
    for number in range(MAX_PER_UNIT - 1):  # Root has one already, and so has another user.
        notify(f'key-{number}')
    with pytest.raises(LimitError):
        notify('one-too-many')
    for name in OLD_FILES:
        assert (paths.state_folder / name).read_text() == (SAMPLES / '2e61951' / name).read_text()


def test_a_new_hook_takes_the_old_daemons_reading_of_the_same_watch_only(paths, unpack):
    def reading(watch):
        return current_reading(snapshot, 'own/root', watch, lambda: Settings.load(paths))

    unpack(paths)
    stored = sample('2e61951', 'baselines.json')['watches']['own/root']
    snapshot = {
        'definitions': {'own/root': stored['definition']},
        'readings': {'own/root': stored['reading']},
    }
    assert reading(File('/')) == stored['reading']
    assert reading(File('/', period=1)) == stored['reading']
    assert reading(File('/', content=True)) is None
