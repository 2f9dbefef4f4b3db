"""The control planes: their shared records, the local truststore, and calls between them."""

import contextlib
import dataclasses
import itertools
import json
import queue
import threading
from typing import Any

import yaml

from . import files, https
from .errors import EXPECTED, Error
from .etcd import Etcd
from .node import Member

PROBE_TIMEOUT = 30.0  # microcluster's limit for each member.
# Short, because the real member list does not depend on etcd at all.
_REFRESH_TIMEOUT = 1.0
_QUORUM_TIMEOUT = 5.0  # Ample for a live member on a busy host.
_NO_QUORUM = 'no available dqlite leader server found'

_truststore_lock = threading.Lock()


def trusted() -> list[Member]:
    with _truststore_lock:
        paths = sorted(files.TRUSTSTORE.glob('*.yaml'))
        return [Member(**yaml.safe_load(path.read_text())) for path in paths]


def trust_only(members: list[Member]) -> None:
    wanted = {f'{member.name}.yaml': member for member in members}
    with _truststore_lock:
        for name, member in wanted.items():
            path, text = files.TRUSTSTORE / name, yaml.safe_dump(dataclasses.asdict(member))
            if not path.exists() or path.read_text() != text:
                files.write_by_rename(path, text)
        for path in files.TRUSTSTORE.glob('*.yaml'):
            if path.name not in wanted:
                path.unlink()


def database(*, without: Member | None = None) -> Etcd:
    """Return the shared database, asked on this node first."""
    local = Member.local()
    members = sorted(trusted(), key=lambda member: member != local)
    return Etcd(member for member in members if member != without)


def recorded(etcd: Etcd) -> list[Member]:
    """Read the members from the shared database, and mirror them in the truststore."""
    members = [Member(**record) for record in etcd.records('members')]
    if not members:  # etcd is new, so this is the node that bootstrapped it.
        members = [Member.local()]
        record(etcd, members[0])
    trust_only(members)
    return members


def record(etcd: Etcd, member: Member) -> None:
    etcd.put(f'members/{member.name}', dataclasses.asdict(member))


def refresh() -> list[Member]:
    """Return the members, up to date if the local etcd can tell."""
    with contextlib.suppress(*EXPECTED):
        recorded(Etcd([Member.local()], timeout=_REFRESH_TIMEOUT))
    return trusted()


def probed() -> list[Member]:
    """List the members as microcluster does, probing one after another: a silent one stalls it."""
    members = refresh()
    if sum(_answers(member, PROBE_TIMEOUT) for member in members) * 2 <= len(members):
        raise Error(_NO_QUORUM)
    return members


def require_quorum() -> None:
    """Fail unless most members answer. Return without waiting for the rest."""
    members = refresh()
    answers: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def ask(member: Member) -> None:
        answers.put(_answers(member, _QUORUM_TIMEOUT))

    for member in members:
        threading.Thread(target=ask, args=[member], daemon=True).start()
    tallies = itertools.accumulate(answers.get() for _ in members)
    if not any(tally * 2 > len(members) for tally in tallies):
        raise Error(_NO_QUORUM)


def call(member: Member, path: str, body: Any, *, timeout: float = PROBE_TIMEOUT) -> Any:
    context = https.client_context(files.CLUSTER_CERT, files.CLUSTER_CERT, files.CLUSTER_KEY)
    with https.connect(member.address, context, timeout) as connection:
        return json.load(https.send(connection, 'POST', path, body))['metadata']


def _answers(member: Member, timeout: float) -> bool:
    try:
        if member != (local := Member.local()):
            call(member, '/core/internal/ping', {'name': local.name}, timeout=timeout)
    except EXPECTED:
        return False
    return True
