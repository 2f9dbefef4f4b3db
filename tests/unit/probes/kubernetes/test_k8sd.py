"""K8sd, against answers shaped like those of the real k8sd."""

import pytest

from kicker import K8sd
from tests.unit.probes.servers import reply


def k8sd(started, ready, address):
    def handler(request):
        if request.target == '/core/1.0/ready':
            return reply({'metadata': {}}, 200 if started else 503)
        assert started
        assert request.target == '/core/1.0'
        return reply({'metadata': {'name': 'n', 'address': address, 'ready': ready}})

    return handler


@pytest.mark.parametrize(
    ('handler', 'reason', 'initialised'),
    [
        (k8sd(False, False, ''), 'k8sd is stopped or still starting', None),
        (k8sd(True, False, ''), 'k8sd is not initialised', False),
        (k8sd(True, False, 'h:6400'), "k8sd's database is not open", None),
        (k8sd(True, True, 'h:6400'), 'k8sd is initialised', True),
    ],
)
def test_k8sd_is_uninitialised_only_on_its_own_word(
    start, serve, sockets, handler, reason, initialised
):
    serve(handler, path=sockets / 'control')
    reading = start(K8sd(socket=sockets / 'control')).until()
    assert (reading.reason, reading.data.get('initialised')) == (reason, initialised)
    assert reading.ready == bool(initialised)
