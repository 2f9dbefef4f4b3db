import hashlib
import os
import shutil

import pytest

from kicker import File
from tests.unit.probes.feed import NEVER, eventually


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def release(folder, text):
    folder.mkdir(parents=True)
    (folder / 'f').write_text(text)
    return folder


def open_fds():
    return {fd for fd in os.listdir('/proc/self/fd') if os.path.lexists(f'/proc/self/fd/{fd}')}


def inotify_watches(ignored_fds):
    """Return how many watches each of this process's inotify instances has."""
    counts = []
    for fd in open_fds() - ignored_fds:
        try:
            if os.readlink(f'/proc/self/fd/{fd}') == 'anon_inode:inotify':
                with open(f'/proc/self/fdinfo/{fd}') as info:
                    counts.append(info.read().count('inotify wd:'))
        except FileNotFoundError:
            pass
    return counts


def test_folders_may_be_absent_then_deleted_and_made_again(start, tmp_path):
    feed = start(File(tmp_path / 'a/b/f', period=NEVER))
    for _ in range(3):
        feed.until('not-ready', 'a/b/f does not exist')
        release(tmp_path / 'a/b', '')
        feed.until('ready')
        shutil.rmtree(tmp_path / 'a')


def test_a_folder_high_up_may_be_swapped_by_rename(start, tmp_path):
    release(tmp_path / 'live/etc', 'one')
    release(tmp_path / 'next/etc', 'two')
    feed = start(File(tmp_path / 'live/etc/f', content=True, period=NEVER))
    feed.until('ready', sha256=sha256('one'))
    (tmp_path / 'live').rename(tmp_path / 'old')
    (tmp_path / 'next').rename(tmp_path / 'live')
    feed.until('ready', sha256=sha256('two'))
    (tmp_path / 'live/etc/f').write_text('three')
    feed.until('ready', sha256=sha256('three'))


def test_links_are_followed_as_they_move(start, tmp_path):
    release(tmp_path / 'v1', 'one')
    (tmp_path / 'etc').mkdir()
    (tmp_path / 'current').symlink_to('v1')
    (tmp_path / 'etc/f').symlink_to('../current/f')
    feed = start(File(tmp_path / 'etc/f', content=True, period=NEVER))
    feed.until('ready', sha256=sha256('one'))
    (tmp_path / 'new').symlink_to(tmp_path / 'v2')
    (tmp_path / 'new').rename(tmp_path / 'current')
    feed.until('not-ready')
    release(tmp_path / 'v2', 'two')
    feed.until('ready', sha256=sha256('two'))


def test_a_writer_that_keeps_the_file_open_is_noticed(start, tmp_path):
    with (tmp_path / 'f').open('wb', buffering=0) as file:
        feed = start(File(tmp_path / 'f', content=True, period=NEVER))
        feed.until('ready', sha256=sha256(''))
        file.write(b'more')
        feed.until('ready', sha256=sha256('more'))


@pytest.mark.parametrize(
    ('make', 'reason'),
    [(os.mkfifo, 'not a regular file'), (lambda p: p.symlink_to(p), 'levels of symbolic links')],
)
def test_what_cannot_be_read_is_unknown_until_it_is_replaced(start, tmp_path, make, reason):
    make(tmp_path / 'f')
    feed = start(File(tmp_path / 'f', content=True, period=NEVER))
    feed.until('unknown', reason)
    (tmp_path / 'new').touch()
    (tmp_path / 'new').rename(tmp_path / 'f')
    feed.until('ready')


def test_a_file_too_large_to_read_in_time_says_so(start, tmp_path):
    with (tmp_path / 'f').open('wb') as file:
        file.truncate(1 << 36)
    start(File(tmp_path / 'f', content=True, timeout=0.05)).until('unknown', 'within 0.05 s')


def test_many_watches_share_one_instance_and_leave_nothing_in_it(start, tmp_path):
    before = open_fds()
    feeds = [start(File(tmp_path / f'{n}', period=NEVER)) for n in range(200)]
    for feed in feeds:
        feed.until('not-ready')
    assert inotify_watches(before) == [len(tmp_path.resolve().parts)]
    for feed in feeds[1:]:
        feed.stop()
    (tmp_path / '0').touch()
    feeds[0].until('ready')
    feeds[0].stop()
    eventually(lambda: inotify_watches(before) == [0])
