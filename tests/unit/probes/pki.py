"""Makes certificates with any issuer and dates, which trustme cannot cross-sign."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Party:
    """A name and a key."""

    def __init__(self, name, *, ca=True, key=None):
        self.text, self.ca = name, ca
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        self.key_pem = self.key.private_bytes(PEM, *form)

    def by(self, issuer=None, *, starts=-500, ends=400):
        """Return a certificate in PEM. Its dates are in days from now."""
        issuer, now = issuer or self, datetime.datetime.now(datetime.timezone.utc)
        start, end = (now + datetime.timedelta(days=each) for each in (starts, ends))
        public, serial = self.key.public_key(), x509.random_serial_number()
        builder = x509.CertificateBuilder(issuer.name, self.name, public, serial, start, end)
        for extension in (
            x509.BasicConstraints(self.ca, None),
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key()),
            *([] if self.ca else [x509.SubjectAlternativeName([x509.DNSName(self.text)])]),
        ):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(issuer.key, hashes.SHA256()).public_bytes(PEM)
