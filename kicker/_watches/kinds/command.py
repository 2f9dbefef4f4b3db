"""Watch what a command says."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..._secrets import MASK
from ..base import Seconds, is_list, options
from ..program import ProgramWatch
from ..shell_syntax import fault_of_arguments, fault_of_program


class Command(ProgramWatch):
    """Ready when a command exits with 0. The data holds ``exit_code``.

    ::

        kicker.Command(['pg_isready', '--timeout=2'], user='postgres', wake_on=['postgresql'])

    One that hangs is ``not-ready``. Every process that it started is killed when it exits or
    times out. If it fails, the end of its standard error shows in ``kicker status`` and the
    journal.

    Args:
        argv: The program and its arguments, which are treated as secrets. No shell reads them,
            so an operator such as ``||`` is refused: use ``['sh', '-c', 'a || b']``.
        output: Put the standard output in the data too, as ``output``, so that it is a change.
            If the command fails, secrets are masked in it.
        user: The name or number of the user to run as, with that user's groups and ``HOME``.
        env: Variables to add to the environment. Their values are treated as secrets.
        cwd: The absolute path of the folder to run in. By default, ``/``.
    """

    _kind = 'command'
    _options = options(argv='texts', output='flag', user='text', env='mapping', cwd='text')
    _program = ('argv', 'user', 'env', 'cwd')

    def __init__(
        self,
        argv: Iterable[str | os.PathLike[str]],
        *,
        output: bool = False,
        user: str | int | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        period: Seconds = 10.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if not is_list(argv):
            wanted = "a list like ['pg_isready', '-q'], since no shell splits it"
            raise self._mistyped('argv', wanted, argv)
        words = tuple(os.fspath(word) if isinstance(word, os.PathLike) else word for word in argv)
        if not words:
            raise self._bad('argv', 'is empty')
        program = self._text('the program', words[0])
        self._texts('argv', [word for word in words if word != ''])
        if fault := fault_of_program(program) or fault_of_arguments(words):
            raise self._bad('argv', fault)
        if '/' in program:
            self._path('the program', program)
        self.argv = words
        self.output = self._flag('output', output)
        user = str(user) if type(user) is int else user
        self.user = None if user is None else self._text('user', user)
        self.env = None if env is None else self._environment(env)
        self.cwd = None if cwd is None else self._path('cwd', cwd)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown() | {'argv': (self.argv[0], *(MASK for _ in self.argv[1:]))}
        return shown | ({'env': dict.fromkeys(self.env, MASK)} if self.env else {})

    def _environment(self, env: Mapping[str, str]) -> Mapping[str, str] | None:
        if not isinstance(env, Mapping):
            raise self._mistyped('env', 'a mapping', env)
        for name, value in env.items():
            if '=' in self._text('a name in env', name):  # Not shown: the rest may be a secret.
                raise self._bad('env', 'has a name with "=" in it: give the value apart')
            if value != '':
                self._text(f'{name} in env', value)
        return dict(env) or None
