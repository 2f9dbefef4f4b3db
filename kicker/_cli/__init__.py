"""The `kicker` command. It also runs from the daemon's copy of the code, which lacks ops."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .._text import describe
from . import arguments
from .errors import CommandError, Exit, SignalError
from .output import Output, print_error


def main(argv: Sequence[str] | None = None, *, root: Path = Path('/')) -> int:
    """Run one command on the machine whose files are under `root`, and return its exit status."""
    try:
        return int(_run(argv, root))
    except CommandError as error:
        print_error(str(error))
        return int(error.status)
    except SignalError as error:
        _discard_output()
        return error.status
    except KeyboardInterrupt:
        return int(Exit.INTERRUPTED)
    except BrokenPipeError:
        _discard_output()
        return int(Exit.PIPE_CLOSED)
    except Exception as error:
        print_error(f'cannot go on: {describe(error)}')
        _discard_output()
        return int(Exit.ERROR)


def _run(argv: Sequence[str] | None, root: Path) -> Exit:
    try:
        options = arguments.parse(argv, root)
    finally:
        if sys.stdout:  # Help may be waiting there, for a reader who has gone.
            sys.stdout.flush()
    # Loaded late, since `notify` must return at once.
    module, function = options.command
    command = getattr(importlib.import_module(f'.{module}', __name__), function)
    return command(options, Output.of(sys.stdout, as_json=options.format == 'json'))


def _discard_output() -> None:
    """Keep Python from trying again, with a traceback, to write what is buffered when it exits."""
    with contextlib.suppress(OSError, AttributeError):
        if sys.stdout is sys.__stdout__:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
