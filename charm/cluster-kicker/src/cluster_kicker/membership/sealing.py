"""Encrypt a join token so that one unit alone can read it, as a libsodium sealed box.

A Juju secret would not do: Juju 4.0 grants none over a peer relation, or to one unit of another
model.
"""

from __future__ import annotations

import base64
import json

from cluster_kicker.core.retries import StepError

_PREFIX = 'sealed:'


def new_key_pair() -> tuple[str, str]:
    """Return a private key and its public key."""
    from nacl.public import PrivateKey

    key = PrivateKey.generate()
    return bytes(key).hex(), bytes(key.public_key).hex()


def seal(content: dict[str, str], public_key: str) -> str:
    from nacl.exceptions import CryptoError
    from nacl.public import PublicKey, SealedBox

    try:
        box = SealedBox(PublicKey(bytes.fromhex(public_key)))
        return _PREFIX + base64.b64encode(box.encrypt(json.dumps(content).encode())).decode()
    except (CryptoError, ValueError):
        raise StepError('cannot seal a join token: a unit sent a bad public key') from None


def unseal(sealed: str, private_key: str) -> dict[str, str]:
    """Return the content, which is empty if it was sealed for another key."""
    from nacl.exceptions import CryptoError
    from nacl.public import PrivateKey, SealedBox

    try:
        box = SealedBox(PrivateKey(bytes.fromhex(private_key)))
        return json.loads(box.decrypt(base64.b64decode(sealed.removeprefix(_PREFIX))))
    except (CryptoError, ValueError):
        return {}
