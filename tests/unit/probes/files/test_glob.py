import glob
import os
import shutil

import pytest

from kicker import File
from kicker._probes.files import globs
from kicker._watches.specs import to_spec
from tests.unit.probes.feed import NEVER, eventually
from tests.unit.probes.files.test_file import inotify_watches, open_fds


@pytest.fixture
def watch(start, tmp_path):
    return lambda pattern, **more: start(
        File(f'{tmp_path}/{pattern}', glob=True, period=NEVER, **more)
    )


@pytest.fixture
def make(tmp_path):
    def make(*names, text=''):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return [f'{tmp_path}/{name}' for name in names]

    return make


@pytest.mark.parametrize(
    'pattern',
    [
        *('*', '.*', '*/', '?.crt', '[!a].crt', '[[]x].crt', '*/*.crt', '*/tls/c.crt', 'a.crt'),
        *('**/*.crt', 'one/**/c.crt', '**/tls/*', '*/../a.crt', '*.CRT', 'a.crt/*', '['),
    ],
)
def test_it_matches_what_python_does(watch, make, tmp_path, pattern):
    make('a.crt', 'b.crt', '[x].crt', '.hidden.crt', '\udcff.crt', '.git/x.crt')
    make('one/b.crt', 'one/tls/c.crt', 'two/tls/c.crt', 'two/tls/d.key')
    expected = sorted(p.rstrip('/') for p in glob.glob(f'{tmp_path}/{pattern}', recursive=True))
    reading = watch(pattern).until()
    assert (reading.ready, reading.data) == (bool(expected), {'matches': expected})


@pytest.mark.parametrize(
    ('pattern', 'names'),
    [('[^0-9]', '[^a'), ('[0^]', '^'), ('[[^]', '[^'), ('[^^]', '1[a'), ('[{]a,b}', ['{a,b}'])],
)
def test_a_caret_negates_a_set_as_in_a_shell(watch, make, tmp_path, pattern, names):
    make('1', 'a', '^', '[', '{a,b}')
    assert watch(pattern).until().data['matches'] == [f'{tmp_path}/{name}' for name in names]


@pytest.mark.parametrize('pattern', ['/x/*.{crt,pem}', '/x/{1..3}', '/x/[[:digit:]].crt'])
def test_braces_and_classes_are_refused(pattern):
    with pytest.raises(ValueError, match='a pattern cannot hold'):
        File(pattern, glob=True)
    assert File(pattern).path == pattern


def test_the_removal_of_too_many_matches_is_seen(watch, make, monkeypatch):
    monkeypatch.setattr(globs, 'MAX_MATCHES', 2)
    paths = make('a', 'b', 'c')
    feed = watch('*')
    feed.until('unknown', 'over 2 paths match')
    feed.check()
    os.unlink(paths.pop())
    feed.until('ready', matches=paths)


def test_without_glob_a_name_is_literal_and_its_spec_is_as_before(start, make, tmp_path):
    make('a.crt')
    literal = File(tmp_path / '*.crt', period=NEVER)
    feed = start(literal)
    feed.until('not-ready', '*.crt does not exist')
    make('*.crt')
    assert feed.until('ready').data == {}
    assert 'glob' not in to_spec(literal)


@pytest.mark.parametrize('pattern', ['etc/*/tls/*.crt', 'etc/**/*.crt', '*/*/*/[ab].crt'])
def test_folders_may_come_and_go(watch, make, tmp_path, pattern):
    feed = watch(pattern)
    for _ in range(2):
        feed.until('not-ready', 'nothing matches', matches=[])
        second = make('etc/y/tls/a.crt')
        feed.until('ready', '1 path matches', matches=second)
        first = make('etc/x/tls/b.crt')
        feed.until('ready', '2 paths match', matches=first + second)
        (tmp_path / 'etc/y').rename(tmp_path / '.away')
        feed.until('ready', matches=first)
        shutil.rmtree(tmp_path / '.away')
        shutil.rmtree(tmp_path / 'etc')


def test_a_literal_name_is_awaited_in_each_folder(watch, make):
    make('a/other', 'b/other')
    feed = watch('*/ready')
    feed.until('not-ready')
    feed.until('ready', matches=make('b/ready'))


def test_a_link_matches_while_it_leads_somewhere(watch, make, tmp_path):
    (tmp_path / 'a.crt').symlink_to('store/real')
    (tmp_path / 'loop.crt').symlink_to('loop.crt')
    feed = watch('*.crt', content=True)
    feed.until('not-ready')
    make('store/real', text='one')
    feed.until('ready', matches=[f'{tmp_path}/a.crt'])
    before = feed.check()
    make('store/real', text='two')
    eventually(lambda: feed.readings[-1] != before)


def test_any_depth_does_not_follow_links(watch, make, tmp_path):
    found = make('a/x.crt')
    (tmp_path / 'a/up').symlink_to('..')
    assert watch('**/*.crt').until().data == {'matches': found}


def test_only_an_edit_changes_the_digest(watch, make, tmp_path):
    make('a.crt', 'b.crt', 'folder.crt/x', text='one')
    os.mkfifo(tmp_path / 'pipe.crt')
    feed = watch('*.crt', content=True)
    first = feed.until('ready')
    make('b.crt', text='two')
    eventually(lambda: feed.readings[-1].data['sha256'] != first.data['sha256'])
    make('new', text='one')
    (tmp_path / 'new').rename(tmp_path / 'b.crt')
    eventually(lambda: feed.readings[-1] == first)
    assert watch('*.crt', content=True).until() == first


@pytest.mark.parametrize(
    ('names', 'reason'),
    [
        ([f'{n}' for n in range(1001)], 'over 1000 paths match'),
        ([f'{n:0200}' for n in range(300)], 'take over 63 KiB'),
    ],
    ids=['matches', 'bytes'],
)
def test_too_much_is_refused(watch, make, names, reason):
    make(*names)
    watch('*', timeout=30).until('unknown', reason)


def test_too_many_folders_are_refused(watch, make, monkeypatch):
    monkeypatch.setattr(globs, 'MAX_PLACES', 3)
    make('a/b/c/d/e')
    watch('**/x').until('unknown', 'leads to over 3 folders and links')


def test_folders_that_no_longer_count_are_no_longer_watched(watch, make, tmp_path):
    before, above = open_fds(), len(tmp_path.resolve().parts)
    make('in-a/x', 'in-b/x')
    feed = watch('in-*/*')
    feed.until('ready')
    assert inotify_watches(before) == [above + 2]
    (tmp_path / 'in-a').rename(tmp_path / 'out')
    eventually(lambda: inotify_watches(before) == [above + 1])
    feed.stop()
    eventually(lambda: inotify_watches(before) == [0])
