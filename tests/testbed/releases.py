"""Runs a test module on each release that its `on_debian` mark names. Conftest files import this.

A fixture that lasts for the module and makes machines must request `debian`, so that pytest makes
it again for each release.
"""

import os
from collections.abc import Iterator

import pytest

from tests.testbed.debian import DEBIAN_12, RELEASES, VARIABLE, Release, chosen_release
from tests.testbed.machines import Lxd


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker('on_debian')
    # A release or a controller that the user chose holds for every module.
    if mark and not os.environ.get(VARIABLE) and not os.environ.get('JUJU_CONTROLLER'):
        runs = [_run_on(RELEASES[name]) for name in mark.args]
        metafunc.parametrize('debian', runs, indirect=True, scope='module')


@pytest.fixture(scope='module', autouse=True)
def debian(request: pytest.FixtureRequest) -> Iterator[Release]:
    """The release that the module's machines boot, and that its charms are packed for."""
    release = getattr(request, 'param', chosen_release())
    with pytest.MonkeyPatch.context() as patch:
        if release != chosen_release():
            patch.setenv(VARIABLE, release.name)
            Lxd.attach().add_image(release)
        yield release


def _run_on(release: Release) -> object:
    marks = [] if release == DEBIAN_12 else [pytest.mark.slow]
    return pytest.param(release, id=f'debian-{release.name}', marks=marks)
