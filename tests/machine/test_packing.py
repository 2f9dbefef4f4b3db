"""A packed charm holds its code, with the oldest charmcraft that the docs allow and the newest."""

import re
import zipfile

import pytest

from tests.testbed.host import CHECKOUT
from tests.testbed.packing import pack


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


def test_the_readme_names_the_oldest_charmcraft_that_is_tested():
    pins = (CHECKOUT / 'requirements/charmcraft-oldest.txt').read_text()
    (version,) = re.findall(r'^charmcraft==(\d+\.\d+)', pins, re.MULTILINE)

    assert f'charmcraft {version} or later' in (CHECKOUT / 'README.md').read_text()
