"""Certificates, as PEM text. Keys are elliptic, since RSA's take seconds on a busy host."""

import datetime
import hashlib
import ipaddress
import ssl
from collections.abc import Iterable
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFETIME = datetime.timedelta(days=20 * 365)
_CLOCK_SKEW = datetime.timedelta(minutes=5)
_AUTHORITY_USAGE = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class Pair(NamedTuple):
    cert: str
    key: str

    @classmethod
    def among(cls, pems: dict[str, str], stem: str) -> 'Pair':
        return cls(pems[f'{stem}.crt'], pems[f'{stem}.key'])

    def named(self, stem: str) -> dict[str, str]:
        return {f'{stem}.crt': self.cert, f'{stem}.key': self.key}


def new_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    ).decode()


def issue(issuer: Pair | None, name: str, *, group: str = '', hosts: Iterable[str] = ()) -> Pair:
    """Make a certificate for servers and clients alike; with no issuer, an authority."""
    key = new_key()
    attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
    subject = x509.Name([*attributes, x509.NameAttribute(NameOID.COMMON_NAME, name)])
    signer = x509.load_pem_x509_certificate(issuer.cert.encode()).subject if issuer else subject
    now = datetime.datetime.now(datetime.timezone.utc)
    builder = x509.CertificateBuilder(
        issuer_name=signer,
        subject_name=subject,
        public_key=_load_key(key).public_key(),
        serial_number=x509.random_serial_number(),
    )
    builder = builder.not_valid_before(now - _CLOCK_SKEW).not_valid_after(now + _LIFETIME)
    builder = builder.add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    # Python 3.13 refuses a chain without these, and k8sd's certificates have them.
    if issuer:
        signing_key = _load_key(issuer.key).public_key()
        key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key)
    else:
        key_id = x509.SubjectKeyIdentifier.from_public_key(_load_key(key).public_key())
        builder = builder.add_extension(_AUTHORITY_USAGE, critical=True)
    builder = builder.add_extension(key_id, critical=False)
    if names := [_alternative_name(host) for host in hosts]:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    cert = builder.sign(_load_key(issuer.key if issuer else key), hashes.SHA256())
    return Pair(cert.public_bytes(serialization.Encoding.PEM).decode(), key)


def fingerprint(cert: str) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(cert)).hexdigest()


def _load_key(pem: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
