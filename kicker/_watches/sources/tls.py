"""TLS settings from PEM text, with no key ever written to a disk."""

from __future__ import annotations

import functools
import os
import ssl

from ..probe import ProbeError, cause
from . import memory

# Several times a whole system's bundle of authorities.
_MAX_FILE = 2 * 1024 * 1024


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Read a small file of settings. Probes do so each time, and thus follow any rotation."""
    try:
        with open(path, 'rb', buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size > _MAX_FILE:
                raise ProbeError(f'cannot read {path}: it is over {_MAX_FILE >> 20} MiB')
            return file.read(size + 1)
    except FileNotFoundError:
        raise ProbeError(f'{path} does not exist') from None
    except OSError as error:
        raise ProbeError(f'cannot read {path}: {cause(error)}') from None


@functools.lru_cache(maxsize=16)
def context(
    ca: bytes | None, cert: bytes | None, key: bytes | None, verify: bool
) -> ssl.SSLContext:
    """Return the same object for as long as the arguments are the same."""
    settings = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    settings.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA may be an intermediate.
    if not verify:
        settings.check_hostname = False
        settings.verify_mode = ssl.CERT_NONE
    elif ca is None:
        settings.load_default_certs()
    else:
        try:
            settings.load_verify_locations(cadata=ca.decode('ascii', 'ignore'))
        except (ssl.SSLError, ValueError, TypeError):
            raise ProbeError('cannot use the CA: it holds no PEM certificate') from None
    if cert is not None:
        _load_identity(settings, cert + b'\n' + (key or b''))
    return settings


def _load_identity(settings: ssl.SSLContext, pem: bytes) -> None:
    with memory.open_file('kicker-tls') as file:
        file.write(pem)
        try:
            # Without a password, OpenSSL would ask the terminal for one.
            settings.load_cert_chain(f'/proc/self/fd/{file.fileno()}', password='')
        except ssl.SSLError:
            raise ProbeError(
                'cannot use the client certificate: it needs its own key, in PEM and unencrypted'
            ) from None
