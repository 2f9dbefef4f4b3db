"""Finds the certificates in a file's bytes. No error quotes them, since they may hold a key."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false
# pyright: reportUnknownVariableType=false, reportUnknownLambdaType=false

from __future__ import annotations

import binascii
import contextlib
import hashlib
import re
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from asn1crypto import cms, parser, pem, x509

from ..._text import one_line

T = TypeVar('T')

_LABELS = ('CERTIFICATE', 'TRUSTED CERTIFICATE', 'X509 CERTIFICATE', 'PKCS7')
# asn1crypto parses lazily, and raises any of these for bytes that are not what it expects.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
# The most that X.509 allows for a common name.
_MAX_SUBJECT = 64


class Signer(NamedTuple):
    """How a certificate names itself, or the one that signed it."""

    name: str
    key_id: bytes
    """Empty if it gives none."""

    def fits(self, other: Signer) -> bool:
        ids = self.key_id, other.key_id
        return self.name == other.name and (not all(ids) or ids[0] == ids[1])


class Facts(NamedTuple):
    """What a watch needs of one certificate. They sort by expiry."""

    not_after: datetime
    not_before: datetime
    fingerprint: str
    subject: str
    is_authority: bool
    own: Signer
    issuer: Signer
    issuer_der: bytes
    """The issuer's name as it is encoded, to search a bundle for."""
    algorithm: str
    """That of the key, such as `rsa` or `ec`."""
    host_names: tuple[str, ...]

    @property
    def is_self_signed(self) -> bool:
        return self.may_have_signed(self)

    def may_have_signed(self, other: Facts) -> bool:
        return self.own.fits(other.issuer)


def parse(content: bytes) -> list[Facts]:
    """Return each certificate once, in the file's order.

    Raises:
        ValueError: if there is none, or one is damaged.
    """
    if not content.strip():
        raise ValueError('it is empty')
    found = _from_pem(content) if pem.detect(content) else _from_der(content)
    if not (facts := list(dict.fromkeys(found))):
        raise ValueError('it holds no certificate')
    return facts


def holding(bundle: bytes, parts: Collection[bytes]) -> Iterator[Facts]:
    """Yield those in a PEM bundle that hold one of these parts, and parse none of the others."""
    for block in re.findall(rb'-----BEGIN [A-Z0-9 ]*CERTIFICATE-----([^-]+)', bundle):
        with contextlib.suppress(*_MALFORMED):
            der = binascii.a2b_base64(block)
            if any(part in der for part in parts):
                yield from _from_value(der)


def issuers_in(bundle: bytes, found: Collection[Facts]) -> list[Facts]:
    """Return those in a PEM bundle that may have signed one of these, and theirs in turn."""
    issuers: list[Facts] = []
    while found := [each for each in found if not each.is_self_signed]:
        parts = {part for each in found for part in (each.issuer_der, each.issuer.key_id) if part}
        new = (each for each in dict.fromkeys(holding(bundle, parts)) if each not in issuers)
        found = [each for each in new if any(map(each.may_have_signed, found))]
        issuers += found
    return issuers


def _from_pem(content: bytes) -> Iterator[Facts]:
    # `cat` joins two markers when the first file has no final newline.
    parted = content.decode('ascii', 'ignore').replace('----------BEGIN', '-----\n-----BEGIN')
    lines = (line.strip() for line in parted.splitlines())
    text = '\n'.join(line for line in lines if not line.startswith('#')).encode()
    blocks: list[Any] = []
    with contextlib.suppress(ValueError):
        blocks.extend(pem.unarmor(text, multiple=True))
    # asn1crypto passes over a block that it cannot make out, and half a chain would look whole.
    if not len(blocks) == text.count(b'-----BEGIN') == text.count(b'-----END'):
        raise ValueError('a PEM block is cut short or damaged, or lacks its line breaks')
    for number, der in enumerate((der for label, _, der in blocks if label in _LABELS), 1):
        try:
            yield from _from_value(der)  # Ignores the trust settings that may follow it.
        except _MALFORMED:
            raise ValueError(f'certificate {number} is damaged') from None


def _from_der(der: bytes) -> Iterator[Facts]:
    try:
        while der.strip():
            size = parser.peek(der)
            yield from _from_value(der[:size])
            der = der[size:]
    except _MALFORMED:
        problem = 'it is neither PEM in ASCII or UTF-8, nor whole DER certificates'
        raise ValueError(problem) from None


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
    return Facts(
        dates[0],
        dates[1],
        hashlib.sha256(certificate.dump()).hexdigest(),
        _subject(certificate),
        _decoded(lambda: bool(certificate.ca), False),
        Signer(_name(certificate.subject), _decoded(lambda: certificate.key_identifier, b'')),
        Signer(
            _name(certificate.issuer), _decoded(lambda: certificate.authority_key_identifier, b'')
        ),
        certificate.issuer.dump(),
        _decoded(lambda: certificate.public_key.algorithm, ''),
        _decoded(lambda: tuple(certificate.valid_domains), ()),
    )


def _decoded(part: Callable[[], T], otherwise: T) -> T:
    try:
        return part() or otherwise
    except _MALFORMED:
        return otherwise


def _name(name: Any) -> str:
    """Return the same text for names that differ only in their encoding or case."""
    return _decoded(lambda: name.hashable, name.dump().hex())


def _subject(certificate: Any) -> str:
    """Return a name that people would know it by. One that cannot be decoded does no harm."""
    with contextlib.suppress(*_MALFORMED):
        fields = certificate.subject.native
        name = fields.get('common_name') or certificate.valid_domains or certificate.valid_ips
        name = name or fields.get('organization_name') or ''
        return one_line(name if isinstance(name, str) else name[0], _MAX_SUBJECT)
    return ''
