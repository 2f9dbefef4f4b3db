"""The keys of one watch in a watch file: their spellings, and what to say of a wrong one."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from yaml import Node

from .._kinds import KINDS
from .document import Entries, WatchTextError, error_at, is_bare

# What other tools call these.
_SYNONYMS = {'interval': 'period', 'retries': 'threshold', 'url': 'http', 'exec': 'command'}


def normalise(key: str) -> str:
    """Take ``HTTP`` for ``http``, ``KubeNode`` for ``kube-node``, ``wake-on`` for ``wake_on``."""
    letters = re.sub(r'[-_ ]', '', key.lower())
    kinds = (kind for kind in KINDS if kind.replace('-', '') == letters)
    return next(kinds, key.lower().replace('-', '_'))


def guess(word: str, known: Iterable[str]) -> str | None:
    known, word = list(known), word.lower()
    word = _SYNONYMS.get(word, word)
    return next(iter(difflib.get_close_matches(word, known, n=1, cutoff=0.65)), None)


def unknown_key(
    name: str, entry: tuple[Node, Node], known: Iterable[str], lead: str
) -> WatchTextError:
    key = entry[0]
    word, *joined = re.split(r'[:=]', key.value, maxsplit=1)  # The rest may be a password.
    meant = guess(word, known)
    if is_bare(*entry) and not meant:
        fix = 'write "key: value", and put quotes round a value that holds a comma'
        return error_at(key, f'{name}: a key has no value: {fix}')
    if joined:
        return error_at(key, f'{name}: write "{word}: ...", with a colon and then a space')
    fix = f'did you mean {meant}?' if meant else f'{lead} {", ".join(sorted(known))}'
    return error_at(key, f'{name}: unknown key {word!r}: {fix}')


def combine(name: str, outer: Entries, inner: Entries) -> Entries:
    """Join the options beside a kind and those inside it."""
    for option, (key, _) in inner.items():
        if option in outer:
            other = outer[option][0].start_mark.line + 1
            raise error_at(key, f'{name}: {key.value} is also set on line {other}: remove one')
    return outer | inner
