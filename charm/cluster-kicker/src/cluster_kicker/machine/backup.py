"""Save what restoring a cluster needs, in the snap's data folder, where snapd's snapshot finds it.

k8sd deletes etcd's data, the keys and the services' flags when a control plane leaves the others.
"""

from __future__ import annotations

import base64
import json
import logging
import shutil
from typing import BinaryIO

from cluster_kicker.core.retries import StepError

from . import host, services

logger = logging.getLogger(__name__)

_KEYS, _CLUSTER = 'etc-kubernetes', 'cluster-backup'
FOLDERS = (_KEYS, _CLUSTER)
_TIMEOUT = 30.0  # For each read, however large the database is.


def save() -> None:
    folder = host.SNAP_COMMON / _CLUSTER
    partial = folder / 'etcd.db.partial'
    save_keys()
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        shutil.copytree(host.SNAP_COMMON / 'args', folder / 'args', dirs_exist_ok=True)
        flags = services.flags('etcd')
        try:
            with partial.open('wb') as file:
                _download_snapshot(flags.get('--advertise-client-urls', '').split(',')[0], file)
        except StepError as error:
            logger.warning("%s; copying etcd's database file instead", error)
            shutil.copyfile(f'{flags.get("--data-dir")}/member/snap/db', partial)
        partial.replace(folder / 'etcd.db')
    except OSError as error:
        partial.unlink(missing_ok=True)  # It may have filled the disk.
        raise StepError(f'cannot save etcd: {error}') from None
    logger.info('saved etcd and the keys in %s, for the snapshot that `snap saved` lists', folder)


def exists() -> bool:
    return (host.SNAP_COMMON / _CLUSTER).exists()


def save_keys() -> None:
    if host.KUBERNETES.exists() and host.SNAP_COMMON.exists():
        try:
            shutil.copytree(host.KUBERNETES, host.SNAP_COMMON / _KEYS, dirs_exist_ok=True)
        except OSError as error:
            raise StepError(f'cannot save {host.KUBERNETES}: {error}') from None


def _download_snapshot(url: str, file: BinaryIO) -> None:
    """Ask etcd's JSON gateway, since the snap need not hold etcdctl. It needs no quorum."""
    import hashlib
    import http.client
    import ssl
    import urllib.request

    pki, checksum, blob = host.KUBERNETES / 'pki', hashlib.sha256(), b''
    try:
        tls = ssl.create_default_context(cafile=pki / 'etcd/ca.crt')
        tls.load_cert_chain(pki / 'apiserver-etcd-client.crt', pki / 'apiserver-etcd-client.key')
        no_proxy = urllib.request.ProxyHandler({})
        opener = urllib.request.build_opener(no_proxy, urllib.request.HTTPSHandler(context=tls))
        with opener.open(f'{url}/v3/maintenance/snapshot', b'{}', _TIMEOUT) as response:
            for line in response:
                checksum.update(blob)
                blob = base64.b64decode(json.loads(line)['result'].get('blob', ''))
                file.write(blob)
    except (http.client.HTTPException, OSError, KeyError, ValueError) as error:
        raise StepError(f'cannot get a snapshot from etcd: {error!r}') from None
    if blob != checksum.digest():  # etcd sends it last.
        raise StepError('cannot get a snapshot from etcd: it was cut short')
