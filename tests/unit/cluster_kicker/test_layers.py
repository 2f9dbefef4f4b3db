"""Imports between the charm's folders go one way. Those inside functions count too."""

import ast
import importlib.util
import pathlib

import cluster_kicker

PACKAGE = pathlib.Path(cluster_kicker.__file__).parent

# Each may import only those after it. '' stands for the modules at the top of the package.
LAYERS = ['', 'upgrades', 'membership', 'primary', 'status', 'juju', 'kube', 'machine', 'core']


def layer(module):
    top = module.split('.')[1]
    return top if (PACKAGE / top).is_dir() else ''


def imports():
    """Yield each module of the charm, with each name that it imports from the charm."""
    for path in PACKAGE.rglob('*.py'):
        module = '.'.join(path.relative_to(PACKAGE.parent).with_suffix('').parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                written = '.' * node.level + (node.module or '')
                source = importlib.util.resolve_name(written, module.rpartition('.')[0])
                names = [f'{source}.{alias.name}' for alias in node.names]
            else:
                names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            yield from ((module, name) for name in names if name.startswith('cluster_kicker.'))


def test_each_folder_imports_only_those_below_it():
    found = list(imports())
    upward = [
        f'{module} imports {name}'
        for module, name in found
        if LAYERS.index(layer(name)) < LAYERS.index(layer(module))
    ]

    assert {layer(module) for module, _ in found} == set(LAYERS)
    assert upward == []
