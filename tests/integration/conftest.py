"""Fixtures for tests that need only a `juju` command with a controller: real, or the test bed's.

`CLUSTER_KICKER_CHARM` names the packed charm. `K8S_SNAP`, if set, names a k8s snap file to attach
as its resource; otherwise the charm installs the snap from the store.
"""

import jubilant
import pytest

from tests.integration.cluster import MODEL_CONFIG, WAIT_TIMEOUT, Cluster

LOG_LINES = 300


@pytest.fixture(scope='module')
def juju():
    """A temporary model for the module, in which update-status never comes."""
    with jubilant.temp_model(config=MODEL_CONFIG) as juju:
        juju.wait_timeout = WAIT_TIMEOUT
        yield juju


@pytest.fixture(scope='module')
def cluster(juju):
    return Cluster(juju)


def pytest_collection_modifyitems(items):
    """Start the longest module first, so that the others run beside it."""
    items.sort(key=lambda item: item.path.name != 'test_failover.py')


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Attach the model's status and the end of its log to each failure."""
    report = yield
    juju = getattr(item, 'funcargs', {}).get('juju')
    if report.failed and report.when != 'teardown' and juju is not None:
        for command in (['status'], ['debug-log', '--no-tail', '--lines', str(LOG_LINES)]):
            try:
                text = juju.cli(*command)
            except jubilant.CLIError as error:
                text = str(error)
            report.sections.append((f'juju {command[0]}', text))
    return report
