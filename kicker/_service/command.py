"""The `kicker` command on PATH, which all units of a machine share: charms ship no scripts."""

from __future__ import annotations

import shlex

from .. import _files
from .._paths import Paths

_MARK = '# Written by charm-kicker, and removed with the last unit that uses it.'

_SCRIPT = """\
#!/bin/sh
{mark}
for command in {folder}/*/code/current/kicker-command; do
  [ -r "$command" ] && exec sh "$command" "$@"
done
if [ "$(id -u)" = 0 ]; then
  echo "kicker: cannot find the code of any unit; the next hook will put it back" >&2
else
  echo "kicker: cannot read any unit's files, which are root's; use sudo" >&2
fi
exit 2
"""


def install(paths: Paths) -> None:
    """Put the command in place, unless another program has that name."""
    if _is_ours(paths) or not paths.command.exists():
        folder = shlex.quote(str(paths.state_folder.parent))
        paths.command.parent.mkdir(parents=True, exist_ok=True)
        _files.replace(paths.command, _SCRIPT.format(mark=_MARK, folder=folder), mode=0o755)


def remove_if_unused(paths: Paths) -> None:
    if not Paths.installed(paths.root) and _is_ours(paths):
        paths.command.unlink()


def _is_ours(paths: Paths) -> bool:
    try:
        with paths.command.open('rb') as file:
            return _MARK.encode() in file.read(200)
    except OSError:
        return False
