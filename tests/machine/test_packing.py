"""A packed charm holds its code, with the oldest charmcraft that the docs allow and the newest."""

import re
import zipfile
from xml.etree import ElementTree

import pytest

from tests.testbed.host import CHECKOUT
from tests.testbed.packing import analyse, pack, shipped_charms

pytestmark = pytest.mark.slow


@pytest.mark.parametrize('oldest', [True, False], ids=['oldest charmcraft', 'newest charmcraft'])
@pytest.mark.parametrize(
    'folder', ['charm/cluster-kicker', 'charm/status-kicker', 'examples/nginx']
)
def test_it_holds_its_source_the_library_and_a_dispatch(folder, oldest):
    project = CHECKOUT / folder
    source = {str(file.relative_to(project)): file for file in project.glob('src/**/*.py')}

    with zipfile.ZipFile(pack(folder, oldest_charmcraft=oldest)) as charm:
        names = charm.namelist()
        assert {name for name in names if re.fullmatch(r'src/.*\.py', name)} == source.keys()
        assert charm.read('src/charm.py') == source['src/charm.py'].read_bytes()
        assert b'src/charm.py' in charm.read('dispatch')
        assert charm.getinfo('dispatch').external_attr >> 16 & 0o100
        for package in ('kicker', 'ops'):
            assert any(re.fullmatch(f'venv/(.*/)?{package}/__init__.py', name) for name in names)


@pytest.mark.parametrize('name', shipped_charms())
def test_it_has_its_own_readme_and_icon_and_passes_charmcraft_analyse(name):
    packed = pack(f'charm/{name}')

    with zipfile.ZipFile(packed) as charm:
        assert charm.read('README.md').startswith(f'# {name}\n'.encode())
        icon = ElementTree.fromstring(charm.read('icon.svg'))
    assert (icon.get('width'), icon.get('height')) == ('100', '100')  # As Charmhub asks.
    results = analyse(packed)
    assert results['entrypoint'] == results['metadata'] == 'ok'
    assert not {'warning', 'error', 'fatal'} & set(results.values()), results


def test_the_readme_names_the_oldest_charmcraft_that_is_tested():
    pins = (CHECKOUT / 'requirements/charmcraft-oldest.txt').read_text()
    (version,) = re.findall(r'^charmcraft==(\d+\.\d+)', pins, re.MULTILINE)

    assert f'charmcraft {version} or later' in (CHECKOUT / 'README.md').read_text()
