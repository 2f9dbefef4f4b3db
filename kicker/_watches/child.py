"""Runs a Custom watch's function, as a script: a request on stdin, a reading on stdout."""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any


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
    # An exception may quote a secret with its line breaks escaped, so each line counts as one.
    lines = {line.strip() for secret in _secrets(options) for line in secret.splitlines()}
    for line in sorted(lines - {''}, key=lambda line: (-len(line), line)):
        forms = f'{re.escape(line)}|{re.escape(repr(line)[1:-1])}'
        # A few letters would be found in every other word.
        message = re.sub(forms if len(line) > 3 else rf'(?<!\w)({forms})(?!\w)', '***', message)
    return re.sub(r' at 0x[0-9a-f]+', '', message)


def _secrets(value: object, *, secret: bool = False) -> Iterator[str]:
    """Yield the strings that stand, at any depth, under a name like a secret's."""
    from kicker._text import SECRET_NAME

    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _secrets(inner, secret=secret or bool(re.search(SECRET_NAME, name, re.I)))
    elif isinstance(value, list):
        for inner in value:
            yield from _secrets(inner, secret=secret)
    elif secret and isinstance(value, str):
        yield value


if __name__ == '__main__':
    main()
