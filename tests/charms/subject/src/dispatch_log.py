"""Logs every dispatch. The first line is written on import, so an early crash is logged too."""

import json
import os
import time
from pathlib import Path

HOME = Path('/srv', os.environ['JUJU_UNIT_NAME'].replace('/', '-'))
NAME = os.environ['JUJU_HOOK_NAME'] or 'kick'

_ID = os.urandom(8).hex()
_notes: list[object] = []


def write(**fields: object) -> None:
    with (HOME / 'dispatch.log').open('a') as file:
        file.write(json.dumps({'id': _ID, **fields}) + '\n')


def note(value: object) -> None:
    _notes.append(value)
    write(notes=_notes)


write(name=NAME, began=time.time())
