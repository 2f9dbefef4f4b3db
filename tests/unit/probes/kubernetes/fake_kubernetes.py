"""As much of an API server as the watches use, with the faults that a real one has."""

import base64
import json
import queue
from urllib.parse import parse_qsl, urlsplit

import yaml

from tests.unit.probes.feed import DEADLINE
from tests.unit.probes.servers import reply


def write_kubeconfig(path, server, ca=None, identity=None, server_name=None, **user):
    def data(pem):
        return base64.b64encode(pem.encode()).decode()

    cluster = {'server': server} | ({'certificate-authority-data': data(ca.pem)} if ca else {})
    if server_name:
        cluster['tls-server-name'] = server_name
    if identity:
        user['client-certificate-data'], user['client-key-data'] = map(data, identity)
    config = {
        'clusters': [{'name': 'c', 'cluster': cluster}],
        'users': [{'name': 'u', 'user': user}],
        'contexts': [{'name': 'x', 'context': {'cluster': 'c', 'user': 'u'}}],
        'current-context': 'x',
    }
    path.write_text(yaml.safe_dump(config))
    return path


class Stream:
    def __init__(self, request, query):
        self.query = query
        self._connection = request.connection

    def send(self, kind, item):
        self.send_line(json.dumps({'type': kind, 'object': item}).encode())

    def send_line(self, line):
        self._connection.sendall(b'%x\r\n%s\n\r\n' % (len(line) + 1, line))


class FakeApi:
    def __init__(self, **nodes):
        self.nodes = nodes
        self.version = 1
        self.lists = []
        self._streams = queue.Queue()

    def __call__(self, request):
        url = urlsplit(request.target)
        assert url.path == '/api/v1/nodes'
        query = dict(parse_qsl(url.query))
        if 'watch' in query:
            request.connection.sendall(b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n')
            self._streams.put(Stream(request, query))
            return b''
        self.lists.append(query)
        only = query.get('fieldSelector', '').removeprefix('metadata.name=')
        names = [name for name in self.nodes if only in ('', name)]
        first = int(query.get('continue', 0))
        last = first + int(query['limit'])
        metadata = {'resourceVersion': str(self.version)}
        metadata |= {'continue': str(last)} if last < len(names) else {}
        return reply({'metadata': metadata, 'items': [self._node(n) for n in names[first:last]]})

    def next_stream(self):
        return self._streams.get(timeout=DEADLINE)

    def change(self, name, status):
        self.nodes[name] = status
        self.version += 1
        return self._node(name)

    def _node(self, name):
        conditions = [{'type': 'DiskPressure', 'status': 'True'}]
        conditions.append({'type': 'Ready', 'status': self.nodes[name]})
        metadata = {'name': name, 'resourceVersion': str(self.version)}
        return {'metadata': metadata, 'status': {'conditions': conditions}}
