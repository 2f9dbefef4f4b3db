"""A client of etcd's JSON gateway: k8sd's shared records, and etcd's own membership."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from . import files, https
from .errors import EXPECTED, Error
from .node import Member

CLIENT_PORT = 2379
PEER_PORT = 2380
_PREFIX = '/k8sd/'


def peer_url(member: Member) -> str:
    return f'https://{member.ip}:{PEER_PORT}'


class Etcd:
    """Asks each of the given members in turn, until one answers."""

    def __init__(self, members: Iterable[Member], *, timeout: float = 5.0) -> None:
        self._addresses = [f'{member.ip}:{CLIENT_PORT}' for member in members]
        self._timeout = timeout

    def put(self, key: str, record: Any) -> None:
        self._call('kv/put', key=_encode(_PREFIX + key), value=_encode(json.dumps(record)))

    def records(self, folder: str) -> list[Any]:
        start, end = f'{_PREFIX}{folder}/', f'{_PREFIX}{folder}0'  # '0' follows '/'.
        reply = self._call('kv/range', key=_encode(start), range_end=_encode(end))
        return [json.loads(base64.b64decode(item['value'])) for item in reply.get('kvs', [])]

    def delete(self, key: str) -> bool:
        """Delete a record. Of several callers, only one is told that it was there."""
        return 'deleted' in self._call('kv/deleterange', key=_encode(_PREFIX + key))

    def add_learner(self, member: Member) -> dict[str, str]:
        """Add the member unless it is there, and return every member's peer URL by name."""
        if not self._entry(member):
            self._call('cluster/member/add', peerURLs=[peer_url(member)], isLearner=True)
        urls = {entry.get('name'): entry['peerURLs'][0] for entry in self._entries()}
        urls.pop(None, None)  # A member has no name until it has started.
        return urls | {member.name: peer_url(member)}

    def promote(self, member: Member) -> None:
        entry = self._entry(member)
        if not entry:
            raise Error(f'{member.name} is not an etcd member')
        if entry.get('isLearner'):
            self._call('cluster/member/promote', ID=entry['ID'])

    def remove(self, member: Member) -> None:
        if entry := self._entry(member):
            self._call('cluster/member/remove', ID=entry['ID'])

    def _entries(self) -> list[dict[str, Any]]:
        return self._call('cluster/member/list')['members']

    def _entry(self, member: Member) -> dict[str, Any] | None:
        return next((e for e in self._entries() if peer_url(member) in e['peerURLs']), None)

    def _call(self, path: str, **body: Any) -> Any:
        context = https.client_context(
            files.PKI / 'etcd/ca.crt',
            files.PKI / 'apiserver-etcd-client.crt',
            files.PKI / 'apiserver-etcd-client.key',
        )
        failures = []
        for address in self._addresses:
            try:
                with https.connect(address, context, self._timeout) as connection:
                    return json.load(https.send(connection, 'POST', f'/v3/{path}', body))
            except EXPECTED as error:
                failures.append(f'{address}: {error}')
        raise Error('; '.join(failures) or 'no etcd member to ask')


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
