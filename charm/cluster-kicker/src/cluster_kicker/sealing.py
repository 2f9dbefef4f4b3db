"""Encrypt a join token so that one unit alone can read it, as a libsodium sealed box.

Juju 4.0 grants no secret over a peer relation, and one that the application owns can be written
only by the leader, which may be the very unit that is waiting to join.
"""

from __future__ import annotations

import base64
import json

PREFIX = 'sealed:'


def new_key_pair() -> tuple[str, str]:
    """Return a private key and its public key."""
    from nacl.public import PrivateKey

    key = PrivateKey.generate()
    return bytes(key).hex(), bytes(key.public_key).hex()


def seal(content: dict[str, str], public_key: str) -> str:
    from nacl.public import PublicKey, SealedBox

    box = SealedBox(PublicKey(bytes.fromhex(public_key)))
    return PREFIX + base64.b64encode(box.encrypt(json.dumps(content).encode())).decode()


def unseal(sealed: str, private_key: str) -> dict[str, str]:
    """Return the content, which is empty if it was sealed for another key."""
    from nacl.exceptions import CryptoError
    from nacl.public import PrivateKey, SealedBox

    try:
        box = SealedBox(PrivateKey(bytes.fromhex(private_key)))
        return json.loads(box.decrypt(base64.b64decode(sealed.removeprefix(PREFIX))))
    except (CryptoError, ValueError):
        return {}
