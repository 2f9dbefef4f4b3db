"""Fixtures for tests that need only a `juju` command with a controller: real, or the test bed's.

`CLUSTER_KICKER_CHARM` names the packed charm. `K8S_SNAP`, if set, names a k8s snap file to attach
as its resource; otherwise the charm installs the snap from the store.

In the test bed, a module runs on the version of Juju that its `JUJU_VERSION` names, or on 3.6.
`KICKER_JUJU_VERSION` overrides that for every module.
"""

import os

import jubilant
import pytest

from tests.integration.cluster import JUJU_3, MODEL_CONFIG, WAIT_TIMEOUT, Cluster
from tests.integration.healer import Healer

LOG_LINES = 300
HEAVY_MODULES = [
    'test_failover.py',
    'test_kubeadm_preset.py',
    'test_k8s_preset.py',
    'test_microk8s_preset.py',
    'test_upgrade.py',
]


@pytest.fixture(scope='module')
def model_config(request):
    if os.environ.get('JUJU_CONTROLLER'):
        return MODEL_CONFIG
    version = getattr(request.module, 'JUJU_VERSION', JUJU_3)
    return {**MODEL_CONFIG, 'agent-version': os.environ.get('KICKER_JUJU_VERSION', version)}


@pytest.fixture(scope='module')
def juju(model_config):
    """A temporary model for the module, in which update-status never comes."""
    with jubilant.temp_model(config=model_config) as juju:
        juju.wait_timeout = WAIT_TIMEOUT
        yield juju


@pytest.fixture(scope='module')
def cluster(juju):
    return Cluster(juju)


@pytest.fixture(scope='module')
def deployed_healer(cluster):
    return Healer(cluster)


@pytest.fixture
def healer(deployed_healer):
    """The module's one healer, without the services of earlier tests."""
    deployed_healer.clear()
    return deployed_healer


def pytest_collection_modifyitems(items):
    """Keep the heaviest modules apart: spread them evenly among the others, from first to last."""
    modules = list(dict.fromkeys(item.path for item in items))
    others = [path for path in modules if path.name not in HEAVY_MODULES]
    place = {path: index for index, path in enumerate(others)}
    for path in set(modules) - set(others):
        share = HEAVY_MODULES.index(path.name) / (len(HEAVY_MODULES) - 1)
        place[path] = share * len(others) - 0.5
    items.sort(key=lambda item: place[item.path])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Attach the model's status and the end of its log to each failure."""
    report = yield
    juju = getattr(item, 'funcargs', {}).get('juju')
    if report.failed and report.when != 'teardown' and juju is not None:
        for command in (['status'], ['debug-log', '--limit', str(LOG_LINES)]):
            try:
                text = juju.cli(*command)
            except jubilant.CLIError as error:
                text = str(error)
            report.sections.append((f'juju {command[0]}', text))
    return report
