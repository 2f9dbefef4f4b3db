"""Runs a Custom watch's function, as a script: a request on stdin, a reading on stdout."""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from typing import Any

_SECRET_OPTION = re.compile(r'pass|token|secret|key|credential', re.IGNORECASE)


def main() -> None:
    request = json.load(sys.stdin)
    sys.path[:] = request['path']
    with open(os.dup(1), 'w') as answer:
        os.dup2(2, 1)  # What the function prints is not the answer.
        json.dump(_probe(request['function'], request['options']), answer, separators=(',', ':'))
    os._exit(0)  # Without waiting for any thread that it left.


def _probe(function: str, options: dict[str, Any]) -> dict[str, Any]:
    from kicker._reading import Reading, to_json
    from kicker._text import describe

    module, _, name = function.partition(':')
    try:
        result = getattr(importlib.import_module(module), name)(**options)
    except Exception as error:
        message = _scrub(str(error), options)
        cause = f'{type(error).__name__}: {message}' if message else describe(error)
        return to_json(Reading('unknown', f'{function} raised {cause}'))
    if isinstance(result, bool):
        state, verb = ('ready', 'passes') if result else ('not-ready', 'fails')
        result = Reading(state, f'{function} {verb}')
    elif not isinstance(result, Reading):
        kind = type(result).__name__
        result = Reading('unknown', f'{function} returned {kind}, not a Reading or a bool')
    return to_json(result) | {'since': None}


def _scrub(message: str, options: dict[str, Any]) -> str:
    """Take out secrets, and objects' addresses, which would make each failure a change."""
    for name, value in options.items():
        if isinstance(value, str) and value and _SECRET_OPTION.search(name):
            message = message.replace(value, '***')
    return re.sub(r' at 0x[0-9a-f]+', '', message)


if __name__ == '__main__':
    main()
