"""Each module gets a model of its own, so that modules can run side by side."""

import jubilant
import pytest

from tests.chaos.unit import Unit, add_machine

MODEL_CONFIG = {
    'update-status-hook-interval': '60m',  # update-status would hide a lost kick.
    'automatically-retry-hooks': False,
}


@pytest.fixture(scope='module')
def juju(debian):
    with jubilant.temp_model(config={**MODEL_CONFIG, 'debian-release': debian.name}) as juju:
        yield juju


@pytest.fixture(scope='module')
def new_unit(juju):
    """Prepares a unit, not yet deployed, on a new machine."""
    shells = []

    def prepare(app):
        machine, sh = add_machine(juju)
        shells.append(sh)
        return Unit(juju, app, machine, sh)

    yield prepare
    for sh in shells:
        sh.close()


@pytest.fixture(scope='module')
def deployed(new_unit):
    unit = new_unit('subject')
    unit.deploy()
    return unit


@pytest.fixture
def unit(deployed):
    """The module's unit, idle and with no dispatches. A test must leave it able to recover."""
    deployed.settle()
    deployed.forget()
    return deployed


@pytest.fixture
def define(unit):
    """Gives the unit more watches, from a Python expression, until the test ends."""

    def define(expression):
        unit.sh.write(f'{unit.home}/watches', expression)
        unit.hook()

    yield define
    unit.sh('rm -f $1/watches', unit.home)
    unit.hook()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Attach each unit's diagnostics to a failure."""
    report = yield
    if report.failed and report.when != 'teardown':
        values = getattr(item, 'funcargs', {}).values()
        for unit in {value for value in values if isinstance(value, Unit)}:
            try:
                report.sections.append((unit.name, unit.diagnostics()))
                unit.reinstall_service()
            except Exception as error:
                report.sections.append((unit.name, repr(error)))
    return report
