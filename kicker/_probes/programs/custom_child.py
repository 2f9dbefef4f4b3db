"""Runs a Custom watch's function, as a script: a request on stdin, a reading on stdout."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any


def main() -> None:
    request = json.load(sys.stdin)
    sys.stdout = sys.stderr  # So that what it prints stays in order with a traceback.
    sys.path[:] = request['path']
    with open(os.dup(1), 'w') as answer:
        os.dup2(2, 1)  # What the function prints is not the answer.
        json.dump(_probe(request['function'], request['options']), answer, separators=(',', ':'))
    sys.stderr.flush()
    os._exit(0)  # Without waiting for any thread that it left.


def _probe(function: str, options: dict[str, Any]) -> object:
    from kicker._reading import Reading, to_json
    from kicker._secrets import redact, secret_options
    from kicker._text import describe

    module, _, name = function.partition(':')
    try:
        result = getattr(importlib.import_module(module), name)(**options)
    except Exception as error:
        import traceback

        own_frame = error.__traceback__
        traceback.print_exception(type(error), error, own_frame and own_frame.tb_next)
        cause = describe(error, secret_options(options))
        return to_json(Reading('unknown', f'{function} raised {cause}'))
    if isinstance(result, bool):
        state, verb = ('ready', 'passes') if result else ('not-ready', 'fails')
        result = Reading(state, f'{function} {verb}')
    elif not isinstance(result, Reading):
        kind = type(result).__name__
        result = Reading('unknown', f'{function} returned {kind}, not a Reading or a bool')
    else:
        # A function that is given a `key` mostly reads one of a database, and names it on purpose.
        others = {name: value for name, value in options.items() if name != 'key'}
        result = Reading(result.state, redact(result.reason, secret_options(others)), result.data)
    return {**to_json(result), 'since': None}


if __name__ == '__main__':
    main()
