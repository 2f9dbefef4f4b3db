"""A client that keeps asking the API servers in turn, to show that one of them always answers."""

from __future__ import annotations

import contextlib
import dataclasses
import shlex
from collections.abc import Iterator, Sequence

from tests.integration.cluster import Cluster

# Each line of its output is the server that answered a read from etcd, or `none`.
_SCRIPT = """
import base64, http.client, ssl, sys, time, yaml
config = yaml.safe_load(open('/etc/kubernetes/kubelet.conf'))
user = config['users'][0]['user']
with open('/root/api-client.pem', 'wb') as file:
    for part in ('certificate', 'key'):
        file.write(base64.b64decode(user[f'client-{part}-data']))
tls = ssl.create_default_context(cafile='/etc/kubernetes/pki/ca.crt')
tls.load_cert_chain('/root/api-client.pem')

def answers(server):
    connection = http.client.HTTPSConnection(server, timeout=10, context=tls)
    try:
        connection.request('GET', '/api/v1/namespaces/default/services/kubernetes')
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()

while True:
    print(next(filter(answers, sys.argv[1:]), 'none'), flush=True)
    time.sleep(0.5)
"""


@dataclasses.dataclass
class RequestCounts:
    answered: int = 0
    unanswered: int = 0


@contextlib.contextmanager
def polling(cluster: Cluster, unit: str, servers: Sequence[str]) -> Iterator[RequestCounts]:
    """Ask from this unit's machine until the block ends, and then fill in the counts."""
    output = '--property StandardOutput=truncate:/root/api-client.log'
    cluster.sh(unit, f'printf %s {shlex.quote(_SCRIPT)} > /root/api-client.py')
    cluster.sh(
        unit,
        f'systemd-run --unit api-client {output} python3 /root/api-client.py {" ".join(servers)}',
    )
    counts = RequestCounts()
    try:
        yield counts
    finally:
        # This fails if the client has ended by itself.
        cluster.sh(unit, 'systemctl is-active --quiet api-client; systemctl stop api-client')
    lines = cluster.sh(unit, 'cat /root/api-client.log').split()
    counts.unanswered = lines.count('none')
    counts.answered = len(lines) - counts.unanswered
