"""Finds the certificates in a file's bytes. No error quotes them, since they may hold a key."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false
# pyright: reportUnknownVariableType=false

from __future__ import annotations

import base64
import codecs
import contextlib
import hashlib
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from asn1crypto import cms, parser, x509

from ..._text import one_line

_BEGIN = re.compile(rb'-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE|PKCS7)-----')
_COMMENT = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[^\r\n]*', re.MULTILINE)
# asn1crypto parses lazily, and raises any of these for bytes that are not what it expects.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
# The most that X.509 allows for a common name.
_MAX_SUBJECT = 64


class Facts(NamedTuple):
    """What a watch needs of one certificate. They sort by expiry."""

    not_after: datetime
    not_before: datetime
    fingerprint: str
    subject: str


def parse(content: bytes) -> list[Facts]:
    """Return each certificate once, in the file's order.

    Raises:
        ValueError: if there is none, or one is damaged.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # As PowerShell saves.
        content = content.decode('utf-16', 'replace').encode()
    if not content.strip():
        raise ValueError('it is empty')
    found = _from_pem(content) if b'-----BEGIN ' in content else _from_der(content)
    if not (facts := list(dict.fromkeys(found))):
        raise ValueError('it holds no certificate')
    return facts


def _from_pem(text: bytes) -> Iterator[Facts]:
    text = _COMMENT.sub(b'', text)
    _, *parts = _BEGIN.split(text)
    for number, (label, rest) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        body, end, _ = rest.partition(b'-----END ' + label)
        if not end:
            raise ValueError(f'certificate {number} is cut short')
        try:
            der = base64.b64decode(b''.join(body.split()), validate=True)
            yield from _from_value(der)  # Ignores the trust settings that may follow it.
        except _MALFORMED:
            raise ValueError(f'certificate {number} is damaged') from None
    if text.count(b'-----BEGIN') != text.count(b'-----END'):  # A certificate may have been missed.
        raise ValueError('a BEGIN or END line is missing or damaged')


def _from_der(der: bytes) -> Iterator[Facts]:
    try:
        while der.strip():
            size = parser.peek(der)
            yield from _from_value(der[:size])
            der = der[size:]
    except _MALFORMED:
        raise ValueError('it is neither PEM nor whole DER certificates') from None


def _from_value(der: bytes) -> list[Facts]:
    parts: Any = parser.parse(der)
    if parts[4].startswith(b'\x06'):  # PKCS #7 begins with an object identifier.
        bundle: Any = cms.ContentInfo.load(der)
        return [_facts(each.chosen) for each in bundle['content']['certificates']]
    return [_facts(x509.Certificate.load(der))]


def _facts(certificate: Any) -> Facts:
    dates = certificate.not_valid_after, certificate.not_valid_before
    if not all(isinstance(date, datetime) and date.tzinfo for date in dates):
        raise ValueError('not a date in UTC')
    return Facts(*dates, hashlib.sha256(certificate.dump()).hexdigest(), _subject(certificate))


def _subject(certificate: Any) -> str:
    """Return a name that people would know it by. One that cannot be decoded does no harm."""
    with contextlib.suppress(*_MALFORMED):
        fields = certificate.subject.native
        name = fields.get('common_name') or certificate.valid_domains or certificate.valid_ips
        name = name or fields.get('organization_name') or ''
        return one_line(name if isinstance(name, str) else name[0], _MAX_SUBJECT)
    return ''
