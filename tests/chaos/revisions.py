"""The charm under tests/charms/subject, packed."""

from __future__ import annotations

import zipfile
from pathlib import Path

from tests.testbed.cache import cached
from tests.testbed.packing import pack


def with_library() -> Path:
    return pack('tests/charms/subject')


def without_library() -> Path:
    """Return the same charm as it was before it adopted the library."""

    def build(folder: Path) -> None:
        with (
            zipfile.ZipFile(with_library()) as source,
            zipfile.ZipFile(folder / 'subject.charm', 'w') as target,
        ):
            for entry in source.infolist():
                if entry.filename == 'src/charm.py':
                    target.writestr(entry, source.read('src/charm_without_library.py'))
                elif 'kicker' not in entry.filename:
                    target.writestr(entry, source.read(entry))

    inputs = [with_library(), Path(__file__)]
    return cached('subject-without-library', inputs, build) / 'subject.charm'
