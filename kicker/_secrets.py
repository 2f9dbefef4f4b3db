"""Hide secrets in text that people will see. `kick.sh` applies the same rules to URLs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._json import Json

MASK = '***'

# A name is a secret's if it holds one of these words, unless as the start of an ordinary word.
_SECRET_NAME = (
    r'pass(?!ive|through)|token(?!iz)|key(?!space|word|board|stone|cloak)'
    r'|secret|credential|signature'
)
_SETTING_NAME = rf'{_SECRET_NAME}|pwd|psk|community|(?<![a-z])(?:auth|pw|pin|jwt)(?![\w-])'
# A password may hold a slash or an @, so all from a colon to the last @ may be one. It is a port
# and a path only after what cannot be a user's name.
_URL_CREDENTIALS = (
    r'(?<=://)((?!(?:localhost|\d+(?:\.\d+){3}):\d+/)[^/\s:\[]*:(?:(?!://)[^\s"])*|[^/\s]*)@'
)
# A quote ends the value, unless a letter or digit follows it.
_SECRET_IN_QUERY = (
    rf'(?i)([?&][^\s=&?]{{0,200}}(?:{_SETTING_NAME})[^\s=&?]{{0,200}}=)'
    r"""(?:[^&\s'"…]|['"]+[a-z0-9])+"""
)
# A line that was cut short may lack the closing quote. JSON within JSON has escaped ones.
_QUOTED = r"""\\".*?(?:\\"|$)|b?'(?:[^'\\]|\\.|'')*'?|"(?:[^"\\]|\\.)*"?"""
# A quote ends a bare value, unless a letter or digit follows it. So does a query's next setting.
_VALUE = rf"""(?:{_QUOTED}|\[[^\]]*\]?|(?:(?!&[\w-]+=)[^\s'"]|['"]+[a-z0-9])+)"""
_PASSWORD = rf'(?i)(passw(?:or)?d=)(?![=>]){_VALUE}'
# As `subprocess` quotes a command that failed. Any argument may be a password, so only a program
# that plainly comes first is shown. Python 3.15 puts no quotes around a list.
_FAILED = r'(?:returned non-zero|died with|timed out)'
_BEFORE_ARGUMENTS = (
    r"""'?[\[(](?:\w+\()?b?['"][^,\]]{1,200}, """,
    r"""b?['"](?:[^\s'=\[(]+ |(?=\w+=))""",
    rf"""(?!\S+ {_FAILED}|['"][\w./-]+['"] )(?:b?['"][\[(]?|[\[(])""",
)
# A long line may have lost its end.
_ARGUMENTS = (
    rf"""(\bCommand (?:{'|'.join(_BEFORE_ARGUMENTS)}))"""
    rf"""(?:.{{1,500}}?(?=(?:[\])]'?|['"]) {_FAILED})|.{{500,}})"""
)
# In each, the group is what leads up to the secret.
_SECRETS_IN_LINES = (
    r"""((?:authorization|cookie)\\?['"]? ?[:=] *).+""",
    r'(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).+',
    # As in a connection string, an environment or a file of settings.
    rf"""((?:{_SETTING_NAME})[\w.-]{{0,64}}['"\]]{{0,2}}(?: +=>? *|=>? +(?=['"])|=)){_VALUE}""",
    # As in JSON or YAML. `KeyError: x` is neither.
    rf"""((?:{_SETTING_NAME})(?:word|wd|phrase|s)?(?:[_-][\w-]{{0,64}})?: *){_VALUE}""",
    rf"""((?:{_SETTING_NAME})[\w-]{{0,64}}\\?['"] ?: *){_VALUE}""",
    # As on a command line, which may be printed as a list.
    rf"""((?<![\w-])--?[\w-]{{0,64}}(?:{_SECRET_NAME})[\w-]{{0,64}}(?:['"], *| +))(?!-){_VALUE}""",
    rf'(\b(?:mysql|mariadb)\w* (?:\S+ ){{0,20}}?-p|\b(?:redis|valkey)-cli (?:\S+ ){{0,20}}?-a )'
    rf'{_VALUE}',
    rf'(\b(?:mongo\w*|clickhouse\S*|cqlsh) (?:\S+ ){{0,20}}?-p |\bldap\w+ (?:\S+ ){{0,20}}?-w )'
    rf'{_VALUE}',
    rf'( (?:-u[ =]?|--(?:proxy-)?user[ =])[^\s:]+:){_VALUE}',
    # As in SQL, Redis's settings and XML.
    rf'((?:pass(?:word|wd|phrase)|secret|identified(?: with \w+)? by)(?: is)? +E?)(?:{_QUOTED})',
    rf'(\b(?:requirepass|masterauth|auth[_-]pass|bearer|(?:bind|root)pw|setcookie) +){_VALUE}',
    rf'(\bsshpass -p ?){_VALUE}',
    # As in a sentence that hands one out, and in Erlang's terms.
    r'(\b(?:password(?: is generated)? for \S+|unseal key \d+|password ): +).+',
    rf'(\{{\w*(?:{_SECRET_NAME}|cookie)\w*, ?(?:<<)?)(?:{_QUOTED})',
    r"""(^\s*[\w.-]*pass(?:word|wd|phrase) += +)(?!['"])\S+ .+""",
    rf'(<[\w-]{{0,64}}(?:{_SECRET_NAME})[\w-]{{0,64}}>)[^<]+(?=</)',
    # As in Go's name of a MySQL database, and a JSON Web Token.
    r'((?<![^\s"=])[\w.-]+:)[^\s/]\S*(?=@(?:tcp|unix)\()',
    r'()\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*',
)
# The lines of a PEM file are 64 characters long, but for the last.
_BASE64, _KEY_LINE = r'[A-Za-z0-9+/]+=*', 60
# A longer one is not part of another by chance.
_PLAIN_WORD = 12
# A word also starts after `_`, `-p`, `\n` or `%20`.
_WORD_START = r'(?:(?<![^\W_])|(?<=(?<!\w)-[a-zA-Z])|(?<=\\[nrt])|(?<=%[\da-fA-F]{2}))'


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Mask the known secrets, those of URLs, `password=`, and a failed command's arguments."""
    text = mask_known(text, known)
    # The checks save an ordinary hook from compiling the patterns.
    if '@' in text:
        text = re.sub(_URL_CREDENTIALS, f'{MASK}@', text)
    if '=' in text and ('?' in text or '&' in text):
        text = re.sub(_SECRET_IN_QUERY, rf'\1{MASK}', text)
    if '=' in text and 'passw' in text.lower():
        text = re.sub(_PASSWORD, rf'\1{MASK}', text)
    if 'Command ' in text:
        text = re.sub(_ARGUMENTS, rf'\1{MASK}', text)
    return text


def mask_known(text: str, secrets: Iterable[str]) -> str:
    """Mask these secrets, also as Python or JSON would quote them."""
    # A secret may be quoted with its line breaks escaped, so each line counts as one.
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    for line in sorted(lines - {''}, key=lambda line: (-len(line), line)):
        quoted = [repr(line), repr(line.encode(errors='replace'))[1:]]
        quoted += [json.dumps(line), json.dumps(line, ensure_ascii=False)]
        found = [form for form in (*(q[1:-1] for q in quoted), line) if form in text]
        if not (forms := '|'.join(map(re.escape, dict.fromkeys(found)))):
            continue
        # These are masked only as whole words, or they would match within ordinary ones.
        if len(line) <= 3 or (len(line) <= _PLAIN_WORD and (line.isalpha() or line.isdigit())):
            forms = rf'{_WORD_START}({forms})(?![^\W_])'
        text = re.sub(forms, MASK, text)
    return text


def redact_settings(line: str) -> str:
    """Like `redact`, and also mask whatever is set under a secret's name, and such headers."""
    line = redact(line)
    for pattern in _SECRETS_IN_LINES:
        line = re.sub(pattern, rf'\1{MASK}', line, flags=re.IGNORECASE)
    return line


def redact_lines(lines: Iterable[str]) -> Iterator[str]:
    """Like `redact_settings`, and also mask a key that is printed over several lines."""
    in_key = False
    for line in lines:
        in_key = bool(re.fullmatch(_BASE64, line)) and (in_key or len(line) >= _KEY_LINE)
        yield MASK if in_key else redact_settings(line)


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


def secret_options(value: Json, name: str = '') -> Iterator[str]:
    """Like `secret_values`, with more names, and the passwords within URLs and settings too."""
    if re.search(_SETTING_NAME, name, re.IGNORECASE):
        yield from secret_values(value, under_secret_name=True)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from secret_options(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from secret_options(inner)
    elif isinstance(value, str):
        yield from (found.partition(':')[2] for found in re.findall(_URL_CREDENTIALS, value))
        setting = rf"""(?i)(?:{_SETTING_NAME})\w* ?= ?('[^']*'|"[^"]*"|[^\s;&]+)"""
        yield from (found.strip('\'"') for found in re.findall(setting, value))
