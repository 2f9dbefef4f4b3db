"""Hide secrets in text that people will see. `kick.sh` applies the same rules to URLs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._json import Json

MASK = '***'

# A name is a secret's if it holds one of these words, unless as the start of an ordinary word.
_SECRET_NAME = (
    r'pass(?!ive|through)|token(?!iz)|key(?!space|word|board|stone|cloak)'
    r'|secret|credential|signature'
)
# A password may hold a slash. What follows the colon is one, unless it looks like a port.
_URL_CREDENTIALS = r'(?<=://)([^/\s]*|[^/\s:\[]*:(?!\d+/)[^\s@",]*)@'
# A quote ends the value, unless a letter or digit follows it.
_SECRET_IN_QUERY = (
    rf'(?i)([?&][^\s=&?]{{0,200}}(?:{_SECRET_NAME})[^\s=&?]{{0,200}}=)'
    r"""(?:[^&\s'"…]|['"]+[a-z0-9])+"""
)
# As in a connection string, a command line, JSON or YAML. `KeyError: x` is none of these.
_SECRET_SETTING = (
    rf"""(?i)((?:{_SECRET_NAME})(?:[\w-]{{0,64}}=|(?:word|wd|phrase|s)?['"]?: *))"""
    r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s&'"]+)"""
)
_SECRET_HEADER = r'(?i)((?:authorization|cookie)[\'"]?: *).+'


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Mask the known secrets, the credentials of any URL, and secret query parameters."""
    text = mask_known(text, known)
    # The checks save an ordinary hook from compiling the patterns.
    if '@' in text:
        text = re.sub(_URL_CREDENTIALS, f'{MASK}@', text)
    if '=' in text and ('?' in text or '&' in text):
        text = re.sub(_SECRET_IN_QUERY, rf'\1{MASK}', text)
    return text


def mask_known(text: str, secrets: Iterable[str]) -> str:
    """Mask these secrets, also as Python or JSON would quote them."""
    # A secret may be quoted with its line breaks escaped, so each line counts as one.
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    for line in sorted(lines - {''}, key=lambda line: (-len(line), line)):
        quoted = [repr(line), repr(line.encode(errors='replace'))[1:]]
        quoted += [json.dumps(line), json.dumps(line, ensure_ascii=False)]
        forms = '|'.join(map(re.escape, dict.fromkeys([*(q[1:-1] for q in quoted), line])))
        # A very short secret is masked only as a whole word, or it would match everywhere.
        text = re.sub(forms if len(line) > 3 else rf'(?<!\w)({forms})(?!\w)', MASK, text)
    return text


def redact_settings(line: str) -> str:
    """Like `redact`, and also mask whatever is set under a secret's name, and such headers."""
    line = re.sub(_SECRET_HEADER, rf'\1{MASK}', redact(line))
    return re.sub(_SECRET_SETTING, rf'\1{MASK}', line)


def secret_arguments(argv: Sequence[str]) -> Iterator[str]:
    """Yield the values of options such as ``--password=x`` and ``--token x``."""
    for word, following in zip(argv, [*argv[1:], ''], strict=True):
        name, joined, value = word.partition('=')
        if (joined or name.startswith('--')) and re.search(_SECRET_NAME, name, re.IGNORECASE):
            yield value if joined else following


def secret_values(value: Json, *, under_secret_name: bool = False) -> Iterator[str]:
    """Yield the strings that stand, at any depth, under a secret's name."""
    if isinstance(value, dict):
        for name, inner in value.items():
            secret = under_secret_name or bool(re.search(_SECRET_NAME, name, re.IGNORECASE))
            yield from secret_values(inner, under_secret_name=secret)
    elif isinstance(value, list):
        for inner in value:
            yield from secret_values(inner, under_secret_name=under_secret_name)
    elif under_secret_name and isinstance(value, str):
        yield value
