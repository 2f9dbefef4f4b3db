import pytest

from tests.machine.watches.remote import Remote, launch


@pytest.fixture(scope='module')
def machine(debian):
    with launch('watched') as machine:
        yield machine


@pytest.fixture
def start(machine):
    remote = Remote(machine)
    yield remote
    assert remote.close() == ''
