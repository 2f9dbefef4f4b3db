"""Pods as a kubelet reports them, and an API server that lists and streams them."""

import queue
from urllib.parse import parse_qsl, urlsplit

from tests.unit.probes.feed import DEADLINE
from tests.unit.probes.kubernetes.fake_kubernetes import Stream
from tests.unit.probes.servers import reply

RUNNING = {'running': {'startedAt': '2026-01-05T10:00:00Z'}}


def waiting(reason, message=''):
    return {'waiting': {'reason': reason, 'message': message}}


def ended(reason, code):
    return {'terminated': {'reason': reason, 'exitCode': code}}


def status(phase, *containers, init=(), **conditions):
    return {
        'phase': phase,
        'conditions': [{'type': name, 'status': str(on)} for name, on in conditions.items()],
        'initContainerStatuses': [{'state': state} for state in init],
        'containerStatuses': [{'state': state} for state in containers],
    }


READY = status('Running', RUNNING, Ready=True)
UNREADY = status('Running', RUNNING, Ready=False)


class FakePods:
    """Pods are named `namespace/name`. `refusals` holds statuses for the next lists."""

    def __init__(self, pods=()):
        self.pods = dict(pods)
        self.version = 1
        self.lists = []
        self.refusals = []
        self.may_watch = True
        self._streams = {namespace: queue.Queue() for namespace in ('', 'a', 'b')}

    def __call__(self, request):
        url = urlsplit(request.target)
        scope = url.path.removeprefix('/api/v1/').removesuffix('pods')
        namespace, query = (
            scope.removeprefix('namespaces/').rstrip('/'),
            dict(parse_qsl(url.query)),
        )
        if 'watch' in query:
            if not self.may_watch:
                return reply({}, 403)
            request.connection.sendall(b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n')
            self._streams[namespace].put(Stream(request, query))
            return b''
        self.lists.append((namespace, query))
        if self.refusals and (refusal := self.refusals.pop(0)):
            return reply({}, refusal)
        names = [name for name in self.pods if namespace in ('', name.partition('/')[0])]
        first = int(query.get('continue', 0))
        last = first + int(query['limit'])
        metadata = {'resourceVersion': str(self.version)}
        metadata |= {'continue': str(last)} if last < len(names) else {}
        return reply({'metadata': metadata, 'items': [self._pod(n) for n in names[first:last]]})

    def next_stream(self, namespace=''):
        return self._streams[namespace].get(timeout=DEADLINE)

    def change(self, name, status, **metadata):
        self.pods[name] = status
        self.version += 1
        return self._pod(name, **metadata)

    def _pod(self, key, **metadata):
        namespace, name = key.split('/')
        metadata |= {'namespace': namespace, 'name': name, 'resourceVersion': str(self.version)}
        return {'metadata': metadata, 'status': self.pods[key]}
