"""The `kicker` command on PATH, which all units of a machine share: charms ship no scripts.

Root runs it from a unit's copy of the code, by choice that of the unit which wrote it: another may
have another release. Other users cannot read those, so the script is also a zip application,
which holds what `kicker notify` and `kicker --version` import.
"""

from __future__ import annotations

import io
import shlex
import zipfile
from pathlib import Path

from .. import _files
from .._paths import Paths
from .receipt import python

_MARK = '# Written by charm-kicker, and removed with the last unit that uses it.'

_SCRIPT = """\
#!/bin/sh
{mark}
for command in {own} {folder}/*/code/current/kicker-command; do
  [ -r "$command" ] && exec sh "$command" "$@"
done
case " $* " in *' notify '* | ' --version ') exec {python} -I -S "$0" "$@" ;; esac
if [ "$(id -u)" = 0 ]; then
  echo "kicker: cannot find the code of any unit; the next hook will put it back" >&2
else
  echo "kicker: cannot read any unit's files, which are root's; use sudo" >&2
fi
exit 2
"""

_PACKAGE = Path(__file__).parent.parent
_FOR_NOTIFY = (
    '*.py',
    '_cli/*.py',
    '_protocol/*.py',
    '_watches/__init__.py',
    '_watches/durations.py',
)
_MAIN = 'import sys\nfrom kicker._cli import main\nsys.exit(main())\n'


def install(paths: Paths) -> None:
    """Put the command in place, unless another program has that name."""
    if _is_ours(paths) or not paths.command.exists():
        folder = shlex.quote(str(paths.state_folder.parent))
        own = shlex.quote(str(paths.code / 'kicker-command'))
        script = _SCRIPT.format(mark=_MARK, own=own, folder=folder, python=shlex.quote(python()))
        paths.command.parent.mkdir(parents=True, exist_ok=True)
        _files.replace(paths.command, _with_archive(script), mode=0o755)


def remove_if_unused(paths: Paths) -> None:
    if not Paths.installed(paths.root) and _is_ours(paths):
        paths.command.unlink()


def _with_archive(script: str) -> bytes:
    content = io.BytesIO(script.encode())
    with zipfile.ZipFile(content, 'a', zipfile.ZIP_DEFLATED) as archive:
        archive.writestr('__main__.py', _MAIN)
        for path in sorted(path for pattern in _FOR_NOTIFY for path in _PACKAGE.glob(pattern)):
            archive.writestr(f'kicker/{path.relative_to(_PACKAGE)}', path.read_bytes())
    return content.getvalue()


def _is_ours(paths: Paths) -> bool:
    try:
        with paths.command.open('rb') as file:
            return _MARK.encode() in file.read(1024)
    except OSError:
        return False
