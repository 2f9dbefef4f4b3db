"""Imports go one way. Those inside functions and under `TYPE_CHECKING` count too."""

import ast
import collections
import graphlib
import importlib.util
from pathlib import Path

import pytest

import kicker

PACKAGE = Path(kicker.__file__).parent
CHECKOUT = Path(__file__).parents[2]
PUBLIC = {'kicker', 'kicker.compat', 'kicker.cos', 'kicker.subordinate', 'kicker.testing'}

# Each layer, and those that it may import. The root's private modules are `shared`.
ALLOWED = {
    'shared': set(),
    '_protocol': {'shared'},
    '_watches': {'shared'},
    '_watchfile': {'shared', '_watches'},
    '_probes': {'shared', '_watches'},
    '_monitor': {'shared', '_watches', '_probes'},
    '_delivery': {'shared', '_protocol'},
    '_cos': {'shared', '_protocol'},
    '_daemon': {'shared', '_protocol', '_watches', '_probes', '_monitor', '_delivery'},
    '_service': {'shared', '_daemon'},
    '_cli': {'shared', '_protocol', '_watches', '_watchfile', '_monitor'},
    '_charm': {'shared', '_protocol', '_watches', '_service', '_cos'},
    '_testing': {'shared', '_protocol', '_watches', '_delivery', '_daemon', '_charm'},
    'public': {'shared', '_watches', '_watchfile', '_charm', '_testing'},
}


def module_name(path):
    return '.'.join(path.relative_to(PACKAGE.parent).with_suffix('').parts)


MODULES = {module_name(path).removesuffix('.__init__'): path for path in PACKAGE.rglob('*.py')}


def imports_of(path, package):
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name('.' * node.level + (node.module or ''), package)
            members = (f'{source}.{alias.name}' for alias in node.names)
            members = [member for member in members if member != 'kicker.__version__']
            names |= {member if member in MODULES else source for member in members}
    return names


IMPORTS = {
    name: imports_of(path, module_name(path).rpartition('.')[0]) for name, path in MODULES.items()
}
GRAPH = {name: imports & MODULES.keys() for name, imports in IMPORTS.items()}


def layer(module):
    if module in PUBLIC:
        return 'public'
    top = module.split('.')[1]
    return top if (PACKAGE / top).is_dir() else 'shared'


def test_there_is_no_import_cycle():
    order = list(graphlib.TopologicalSorter(GRAPH).static_order())
    assert order.index('kicker._charm.coordinator') < order.index('kicker._charm.kicker')


def test_each_layer_imports_only_those_below_it():
    wrong = [
        f'{module} imports {target}'
        for module, targets in GRAPH.items()
        for target in targets
        if layer(target) not in {layer(module), *ALLOWED[layer(module)]}
    ]
    assert wrong == []


def test_no_folder_holds_more_than_25_source_files():
    folders = ('kicker', 'charm', 'tests')
    files = (path for folder in folders for path in (CHECKOUT / folder).rglob('*.py'))
    counts = collections.Counter(str(path.parent.relative_to(CHECKOUT)) for path in files)
    assert {folder: count for folder, count in counts.items() if count > 25} == {}


def test_only_the_library_and_its_test_kit_import_ops():
    users = {name for name, imports in IMPORTS.items() if 'ops' in imports}
    assert {layer(name) for name in users} == {'_charm', '_testing'}


@pytest.mark.parametrize('folder', ['charm', 'examples'])
def test_the_charms_import_only_public_modules(folder):
    files = (CHECKOUT / folder).glob('*/src/**/*.py')
    used = {name for path in files for name in imports_of(path, 'charm') if name in MODULES}
    assert 'kicker' in used
    assert used <= PUBLIC
