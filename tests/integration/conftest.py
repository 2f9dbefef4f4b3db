"""Fixtures for tests that need only a `juju` command with a controller: real, or the test bed's.

`CLUSTER_KICKER_CHARM` names the packed charm. `K8S_SNAP`, if set, names a k8s snap file to attach
as its resource; otherwise the charm installs the snap from the store.

In the test bed, a module runs on the version of Juju that its `JUJU_VERSION` names, or on 3.6.
`KICKER_JUJU_VERSION` overrides that for every module.
"""

import contextlib
import os
import time

import jubilant
import pytest

from tests.integration import subordinate
from tests.integration.cluster import JUJU_3, MODEL_CONFIG, WAIT_TIMEOUT, Cluster
from tests.integration.healer import Healer
from tests.testbed import packing, releases
from tests.testbed.debian import chosen_release

BEDS_RELEASE = chosen_release()
LOG_LINES = 300
BUSY_LIMIT = 5.0  # How long the check for errors waits for a hook. A test may leave one blocked.
LAST_WATCH = 2.0  # How long it watches after a module's last test, since no later check follows.
HEAVY_MODULES = [
    'test_failover.py',
    'test_kubeadm_preset.py',
    'test_k8s_preset.py',
    'test_microk8s_preset.py',
    'test_upgrade.py',
    'test_cluster_data.py',
    'test_k8sd_upgrades.py',
]
HEAVY_PART = 0.6  # The end of a run is left to short modules, so that no worker ends alone.

debian, pytest_generate_tests = releases.debian, releases.pytest_generate_tests


@pytest.fixture(scope='module')
def model_config(request, debian):
    if os.environ.get('JUJU_CONTROLLER'):
        return MODEL_CONFIG
    version = getattr(request.module, 'JUJU_VERSION', JUJU_3)
    version = os.environ.get('KICKER_JUJU_VERSION', version)
    return {**MODEL_CONFIG, 'agent-version': version, 'debian-release': debian.name}


@pytest.fixture(scope='module', autouse=True)
def shipped_charms(debian):
    """A charm holds compiled modules, so on another release than the bed's it is packed again."""
    with pytest.MonkeyPatch.context() as patch:
        if debian != BEDS_RELEASE:
            for variable, pack in packing.shipped_charm_variables().items():
                patch.setenv(variable, str(pack()))
        yield


@pytest.fixture(scope='module')
def juju(model_config):
    """A temporary model for the module, in which update-status never comes."""
    with checked_model(model_config) as juju:
        yield juju


@pytest.fixture(scope='module')
def other_model(model_config):
    with checked_model(model_config) as juju:
        yield Cluster(juju)


@pytest.fixture(autouse=True)
def no_unit_is_left_in_error(request):
    models = [request.getfixturevalue('juju')] if 'juju' in request.fixturenames else []
    if 'other_model' in request.fixturenames:
        models.append(request.getfixturevalue('other_model').juju)
    yield
    for model in models:
        assert_no_unit_in_error(model)


@pytest.fixture(scope='module')
def accepts_status_kicker(juju):
    if subordinate.is_refused_by(juju):
        pytest.skip('status-kicker does not deploy on a Juju 4.0 before 4.0.15')


@pytest.fixture(scope='module')
def cluster(juju):
    return Cluster(juju)


@pytest.fixture(scope='module')
def deployed_healer(cluster, accepts_status_kicker):
    return Healer(cluster)


@pytest.fixture
def healer(deployed_healer):
    """The module's one healer, without the services of earlier tests."""
    deployed_healer.clear()
    return deployed_healer


@contextlib.contextmanager
def checked_model(config):
    with jubilant.temp_model(config=config) as juju:
        juju.wait_timeout = WAIT_TIMEOUT
        yield juju
        assert_no_unit_in_error(juju, watch=LAST_WATCH)


def assert_no_unit_in_error(juju, watch=0.0):
    """Look at each unit between operations: its hook may yet fail, and a kick hides an error."""
    began, seen_at_rest = time.monotonic(), set()
    while True:
        elapsed, status = time.monotonic() - began, juju.status()
        units = {name: unit for app in status.apps for name, unit in status.get_units(app).items()}
        for name, unit in units.items():
            if unit.is_error:
                pytest.fail(f'{name} in {juju.model} is in error: {unit.workload_status.message}')
            if elapsed >= watch and unit.juju_status.current != 'executing':
                seen_at_rest.add(name)
        if units.keys() <= seen_at_rest or elapsed >= watch + BUSY_LIMIT:
            return
        time.sleep(0.1)


@pytest.hookimpl(trylast=True)  # Once `-m` has deselected.
def pytest_collection_modifyitems(items):
    """Keep the heaviest modules apart: spread them evenly among the first of the others."""
    modules = list(dict.fromkeys(item.path for item in items))
    others = [path for path in modules if path.name not in HEAVY_MODULES]
    place = {path: index for index, path in enumerate(others)}
    for path in set(modules) - set(others):
        share = HEAVY_MODULES.index(path.name) / (len(HEAVY_MODULES) - 1)
        place[path] = share * HEAVY_PART * len(others) - 0.5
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
