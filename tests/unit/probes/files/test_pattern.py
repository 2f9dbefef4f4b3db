import errno
import glob
import logging
import math
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from watchdog.observers import Observer
from watchdog.utils import BaseThread

from kicker import File, _openings
from kicker._probes.files import folder_watcher, pattern_search
from kicker._probes.files import pattern as pattern_probe
from tests.unit.probes.feed import DEADLINE, NEVER, eventually
from tests.unit.probes.files.test_file import inotify_watches, open_fds


@pytest.fixture(autouse=True)
def no_polling(monkeypatch):
    """So that only an event explains a new reading."""
    monkeypatch.setattr(pattern_probe, 'POLL_INTERVAL', math.inf)


@pytest.fixture
def polling(no_polling, monkeypatch, caplog):
    monkeypatch.setattr(pattern_probe, 'POLL_INTERVAL', 0.05)
    caplog.set_level(logging.INFO, 'kicker')


@pytest.fixture
def settle(monitor):
    """Wait until no probe runs or is asked for, which would see a change by chance."""

    def is_idle(runner):
        return runner._attempt.done() and not runner._schedule.hinted

    return lambda feed: eventually(
        lambda: feed.readings and monitor.call(lambda: is_idle(feed.runner))
    )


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
    monkeypatch.setattr(pattern_search, 'MAX_MATCHES', 2)
    paths = make('a', 'b', 'c')
    feed = watch('*')
    feed.until('unknown', 'over 2 paths match')
    feed.check()
    os.unlink(paths.pop())
    feed.until('ready', matches=paths)


def test_without_glob_a_name_is_literal(start, make, tmp_path):
    make('a.crt')
    feed = start(File(tmp_path / '*.crt', period=NEVER))
    feed.until('not-ready', '*.crt does not exist')
    make('*.crt')
    assert feed.until('ready').data == {}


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


def test_only_an_edit_changes_the_digest(watch, make, settle, tmp_path):
    make('a.crt', 'b.crt', 'folder.crt/x', text='one')
    os.mkfifo(tmp_path / 'pipe.crt')
    feed = watch('*.crt', content=True)
    first = feed.until('ready')
    settle(feed)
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


def test_too_many_folders_are_refused_and_not_watched(watch, make, monkeypatch):
    monkeypatch.setattr(pattern_search, 'MAX_PLACES', 3)
    before = open_fds()
    make('a/x')
    feed = watch('**/x')
    feed.until('ready')
    make('a/b/c/d/e')
    feed.until('unknown', 'leads to over 3 folders and links')
    eventually(lambda: inotify_watches(before) == [0])


def test_a_folder_that_cannot_be_read_is_not_taken_for_an_empty_one(
    watch, make, tmp_path, monkeypatch
):
    def scandir(path, real=os.scandir):
        if path == f'{tmp_path}/a':
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)
        return real(path)

    make('a/x')
    monkeypatch.setattr(os, 'scandir', scandir)
    for pattern in 'a/*', '**/x':
        watch(pattern).until('unknown', f'cannot read {tmp_path}/a: stale file handle')


def test_only_the_folders_that_count_are_watched(watch, make, tmp_path):
    before, above = open_fds(), len(tmp_path.resolve().parts)
    make('in-a/x', 'in-a/deep/er/x', 'in-b/x', 'other/x')
    feed = watch('in-*/*')
    feed.until('ready')
    assert sum(inotify_watches(before)) == above + 3
    (tmp_path / 'in-a').rename(tmp_path / 'out')
    eventually(lambda: sum(inotify_watches(before)) == above + 2)
    feed.stop()
    eventually(lambda: inotify_watches(before) == [0])


@pytest.mark.parametrize('pattern', ['current/*.crt', 'current/**/*.crt', 'c*/*.crt'])
def test_a_link_to_a_folder_may_be_switched(watch, make, settle, tmp_path, pattern):
    make('1/a.crt', '2/a.crt', '2/b.crt')
    (tmp_path / 'current').symlink_to('1')
    feed = watch(pattern)
    feed.until('ready', '1 path')
    (tmp_path / 'new').symlink_to('2')
    (tmp_path / 'new').rename(tmp_path / 'current')
    feed.until('ready', '2 paths')
    settle(feed)
    make('2/c.crt')
    feed.until('ready', '3 paths')


@pytest.mark.parametrize('pattern', ['top/a/b/*', 'top/**/*.crt'])
def test_a_folder_that_moves_in_or_is_replaced_is_followed(watch, make, settle, tmp_path, pattern):
    make('top/other')
    feed = watch(pattern)
    for old in 'old-1', 'old-2':
        make('new/b/x.crt')
        settle(feed)
        if (tmp_path / 'top/a').exists():
            (tmp_path / 'top/a').rename(tmp_path / old)
        (tmp_path / 'new').rename(tmp_path / 'top/a')
        feed.until('ready', '1 path')
        settle(feed)
        make('top/a/b/y.crt')
        feed.until('ready', '2 paths')


def test_a_writer_that_keeps_a_match_open_is_noticed(watch, settle, tmp_path):
    with (tmp_path / 'a.log').open('wb', buffering=0) as file:
        feed = watch('*.log', content=True)
        first = feed.until('ready')
        settle(feed)
        file.write(b'more')
        eventually(lambda: feed.readings[-1] != first)


@pytest.mark.parametrize('content', [False, True])
def test_the_kernel_reports_no_read_and_a_write_only_for_content(watch, make, content):
    access, modify, close_nowrite, opened = 0x1, 0x2, 0x10, 0x20
    before = open_fds()
    make('a/x')
    watch('**/*', content=content).until('ready')
    infos = ''.join(Path(f'/proc/self/fdinfo/{fd}').read_text() for fd in open_fds() - before)
    masks = [int(mask, 16) for mask in re.findall(r'inotify wd:.* mask:(\w+)', infos)]
    assert masks
    assert any(mask & modify for mask in masks) == content
    assert not any(mask & (access | close_nowrite | opened) for mask in masks)


def test_a_folder_in_proc_is_polled(start, settle, polling):
    done = threading.Event()
    feed = start(File(f'/proc/{os.getpid()}/task/*', glob=True, period=NEVER))
    feed.until('ready')
    settle(feed)
    thread = threading.Thread(target=done.wait, daemon=True)
    thread.start()
    task = f'/proc/{os.getpid()}/task/{thread.native_id}'
    eventually(lambda: task in feed.readings[-1].data['matches'])
    done.set()


def test_a_tree_that_the_sandbox_hides_is_not_taken_for_an_empty_one(start, monkeypatch, make):
    [hidden] = make('modules/x')
    folder = os.path.dirname(hidden)
    monkeypatch.setenv(_openings.CLOSED_VARIABLE, 'modules')
    monkeypatch.setattr(_openings, 'needed_for', lambda p: {'modules'} if p == folder else set())
    feed = start(File(f'{os.path.dirname(folder)}/**/y', glob=True))
    feed.until('unknown', 'until a kick opens the sandbox')


@pytest.mark.parametrize(
    ('limit', 'pattern', 'why'),
    [
        ('_MAX_PER_WATCH', '*/*.crt', 'it lists over 2 folders'),
        ('_MAX_PER_PROCESS', '*/*.crt', 'patterns list over 2 folders in all'),
        ('MAX_PLACES', 'a/**/*.crt', 'it has over 2 folders, with the hidden ones'),
    ],
)
def test_what_costs_too_much_to_follow_is_polled(
    watch, make, monkeypatch, caplog, polling, limit, pattern, why
):
    monkeypatch.setattr(folder_watcher, limit, 2)
    before = open_fds()
    make('a/.git/objects/x', 'b/x')
    feed = watch(pattern)
    feed.until('not-ready')
    assert why in caplog.text
    assert len(inotify_watches(before)) == 1
    feed.until('ready', matches=make('a/x.crt'))


def test_a_busy_folder_is_polled_until_it_is_calm(watch, make, monkeypatch, caplog, polling):
    monkeypatch.setattr(folder_watcher, '_MAX_EVENTS', 10)
    monkeypatch.setattr(folder_watcher, '_FLOOD_TIME', NEVER)
    monkeypatch.setattr(folder_watcher, '_PAUSE', NEVER)
    before = open_fds()
    feed = watch('*.crt')
    feed.until('not-ready')
    make(*(f'{n}.tmp' for n in range(10)))
    eventually(lambda: 'its folders change too often' in caplog.text)
    eventually(lambda: len(inotify_watches(before)) == 1)
    feed.until('ready', matches=make('a.crt'))
    feed.runner._probe._folders._paused_until = 0
    eventually(lambda: len(inotify_watches(before)) == 2)


def test_a_schedule_that_hangs_holds_up_nothing_and_leaves_nothing(
    watch, start, make, tmp_path, monkeypatch
):
    def schedule(*arguments, real=Observer.schedule, **options):
        hanging.set()
        assert thawed.wait(DEADLINE)
        return real(*arguments, **options)

    hanging, thawed, before = threading.Event(), threading.Event(), open_fds()
    threads = set(threading.enumerate())
    monkeypatch.setattr(Observer, 'schedule', schedule)
    feed = watch('*', timeout=0.5)
    feed.until('unknown', 'within 0.5 s')
    assert hanging.wait(DEADLINE)
    other = start(File(tmp_path))
    other.until('ready')
    for each in feed, other:
        each.stop()
    assert all(thread.daemon for thread in set(threading.enumerate()) - threads)
    thawed.set()
    eventually(lambda: set(threading.enumerate()) <= threads)
    eventually(lambda: inotify_watches(before) == [0])


def test_an_observer_that_is_stopped_before_it_reads_leaves_no_instance(
    watch, make, settle, monkeypatch
):
    def wait_for_stop(thread):
        return not thread.stopped_event.wait()

    monkeypatch.setattr(BaseThread, 'should_keep_running', wait_for_stop)
    before = open_fds()
    make('a/x', 'b/x')
    feed = watch('*/*')
    settle(feed)
    assert len(inotify_watches(before)) > 1
    feed.stop()
    eventually(lambda: inotify_watches(before) == [0])


ONE_WATCH = """
import asyncio, sys, kicker
from kicker._monitor.monitor import Monitor

async def main():
    monitor = Monitor()
    for watch in kicker.File('/x', content=True), kicker.File('/x/*', glob=True):
        await monitor.start(watch, lambda reading: None).check()
        print('watchdog' in sys.modules)
    await monitor.close()

import kicker._daemon.__main__
asyncio.run(main())
"""


def test_a_hidden_folder_does_not_have_the_tree_walked_again(
    watch, make, settle, tmp_path, mocker
):
    first = make('a/first.c')
    feed = watch('**/*.c')
    settle(feed)
    restart = mocker.spy(folder_watcher.FolderWatcher, 'restart')
    make('.git/objects/x.c')
    second = make('a/second.c')
    eventually(lambda: feed.readings[-1].data['matches'] == first + second)
    restart.assert_not_called()


def test_only_a_pattern_loads_watchdog():
    output = subprocess.check_output([sys.executable, '-c', ONE_WATCH], text=True)
    assert output.split() == ['False', 'True']
