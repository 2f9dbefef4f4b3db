import threading

from watchdog.events import FileSystemEventHandler
from watchdog.observers.inotify import InotifyObserver

from kicker._probes.files.observer_shutdown import stop_observer
from tests.unit.probes.feed import DEADLINE
from tests.unit.probes.files.test_file import inotify_watches, open_fds


def test_an_observer_that_has_read_is_not_closed_twice(tmp_path):
    seen = threading.Event()
    handler = FileSystemEventHandler()
    handler.on_any_event = lambda _: seen.set()
    before = open_fds()
    observer = InotifyObserver()
    observer.start()
    observer.schedule(handler, str(tmp_path))
    (tmp_path / 'x').touch()
    assert seen.wait(DEADLINE)

    stop_observer(observer)  # A second close would raise EBADF.

    assert inotify_watches(before) == []
