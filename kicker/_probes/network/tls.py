"""TLS settings from PEM text, with no key ever written to a disk."""

from __future__ import annotations

import functools
import os
import ssl
from collections.abc import Hashable
from pathlib import Path

from ... import _files
from .. import memory_files
from ..base import ProbeError, cause

# Several times a whole system's bundle of authorities.
_MAX_FILE = 2 * 1024 * 1024


def read_file(path: str, *, called: str | None = None) -> bytes:
    """Read a small file of settings, in a thread. Probes do so each time, to follow rotation."""
    called = called or path
    try:
        with open(path, 'rb', buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size > _MAX_FILE:
                raise ProbeError(f'cannot read {called}: it is over {_MAX_FILE >> 20} MiB')
            return file.read(size + 1)
    except FileNotFoundError:
        raise ProbeError(f'{called} does not exist') from None
    except OSError as error:
        raise ProbeError(f'cannot read {called}: {cause(error)}') from None


def context(
    ca: bytes | None, cert: bytes | None, key: bytes | None, verify: bool
) -> ssl.SSLContext:
    """Return the same object for as long as the arguments, and whom they trust, are the same."""
    return _context(ca, cert, key, verify, _system_store() if verify and ca is None else None)


def _system_store() -> Hashable:
    """Return a value that changes when the system's authorities do."""
    store = ssl.get_default_verify_paths()
    return tuple(_files.identity(Path(path)) for path in (store.cafile, store.capath) if path)


@functools.lru_cache(maxsize=16)
def _context(
    ca: bytes | None, cert: bytes | None, key: bytes | None, verify: bool, _store: Hashable
) -> ssl.SSLContext:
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
        _load_identity(settings, (cert + b'\n' + (key or b'')).decode('ascii', 'ignore'))
    return settings


def _load_identity(settings: ssl.SSLContext, pem: str) -> None:
    with memory_files.file_holding(pem.encode()) as file:
        try:
            # Without a password, OpenSSL would ask the terminal for one.
            settings.load_cert_chain(f'/proc/self/fd/{file.fileno()}', password='')
        except ssl.SSLError:
            raise ProbeError(
                'cannot use the client certificate: it needs its own key, in PEM and unencrypted'
            ) from None
