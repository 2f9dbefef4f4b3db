"""Takes back the statuses that a hook set, by the notes of `hook_tools/status-set`.

Usage: restore_status.py NOTES [--if-unchanged]
"""

import json
import subprocess
import sys
from pathlib import Path

_SETTABLE = ('active', 'blocked', 'maintenance', 'waiting')


def _parse(answer: bytes) -> tuple[str, str]:
    fields = json.loads(answer)
    fields = fields.get('application-status', fields)
    return fields['status'], fields['message']


def _restore(notes: str, scope: str, *, if_unchanged: bool) -> None:
    flag = f'--application={scope == "application"}'
    before, was_set = Path(f'{notes}.{scope}-before'), Path(f'{notes}.{scope}-set')
    if if_unchanged:
        now = subprocess.check_output(['status-get', flag, '--include-data', '--format=json'])
        if '\n'.join(_parse(now)).encode() != was_set.read_bytes():
            before.write_bytes(now)
            return
    status, message = _parse(before.read_bytes())
    status = status if status in _SETTABLE else 'waiting'  # Only Juju can set `unknown`.
    subprocess.check_call(['status-set', flag, status, '--', message])


def main(notes: str, option: str = '') -> None:
    for scope in ('unit', 'application'):
        if (was_set := Path(f'{notes}.{scope}-set')).exists():
            _restore(notes, scope, if_unchanged=option == '--if-unchanged')
            was_set.unlink()


if __name__ == '__main__':
    main(*sys.argv[1:])
