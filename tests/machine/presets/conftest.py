"""Each module gets a model with two machines, and status-kicker with the module's `PRESET`.

Its tests run in order. update-status never comes, so every status is the work of a kick.
"""

import os

import jubilant
import pytest

from tests.chaos.shell import Shell
from tests.chaos.unit import wait_for
from tests.integration.cluster import MODEL_CONFIG
from tests.machine.presets.node import DEADLINE, KICKER, PRINCIPAL, Node
from tests.testbed.machines import Machine
from tests.testbed.packing import pack


@pytest.fixture(scope='module')
def nodes(request):
    with jubilant.temp_model(config=MODEL_CONFIG) as juju:
        juju.deploy(pack(f'tests/charms/{PRINCIPAL}'), num_units=2)
        charm = os.path.abspath(os.environ['STATUS_KICKER_CHARM'])
        juju.deploy(charm, config={'preset': request.module.PRESET})
        juju.integrate(f'{KICKER}:principal', PRINCIPAL)
        wait_for('both subordinates', lambda: len(juju.status().get_units(KICKER)) == 2, DEADLINE)
        status, nodes = juju.status(), []
        for name, unit in sorted(status.get_units(PRINCIPAL).items()):
            machine = status.machines[unit.machine]
            shell = Shell(Machine(machine.instance_id, machine.dns_name, ['lxc']))
            nodes.append(Node(juju, name, shell))
        yield nodes
        for node in nodes:
            node.sh.close()


@pytest.fixture
def control_plane(nodes):
    return nodes[0]


@pytest.fixture
def worker(nodes):
    return nodes[1]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Attach each node's diagnostics to a failure."""
    report = yield
    if report.failed and report.when == 'call':
        report.sections += [(node.unit, node.diagnostics()) for node in item.funcargs['nodes']]
    return report
