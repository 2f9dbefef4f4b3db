"""What a hook and the daemon import: each keeps out of the other's dependencies."""

import subprocess
import sys

HOOK = """
import kicker, kicker._charm.machine, kicker.compat, kicker.cos, kicker.subordinate
for name in kicker.__all__:
    getattr(kicker, name)
kicker.subordinate.parse_watches('a: {http: "http://localhost"}\\nb: {kube-node: /kubeconfig}')
"""
INSTALL = 'import kicker._service.installation, kicker._service.removal'

DAEMON = """
import importlib, pkgutil
for name in ('_daemon', '_delivery', '_monitor', '_probes', '_watches', '_watchfile'):
    package = importlib.import_module(f'kicker.{name}')
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):
        importlib.import_module(module.name)
import kicker._service.removal, kicker._cli
"""

PROBE_DEPENDENCIES = {'asn1crypto', 'h11', 'inotify_simple', 'jeepney', 'lightkube', 'watchdog'}


def imported_by(program):
    program += '\nimport sys; print(*sys.modules)'
    return set(subprocess.check_output([sys.executable, '-c', program], text=True).split())


def test_a_hook_imports_no_probe_and_none_of_their_dependencies():
    modules = imported_by(HOOK + INSTALL)
    assert 'ops' in modules
    assert not modules & {*PROBE_DEPENDENCIES, 'prometheus_client'}
    assert not modules & {'kicker._probes', 'kicker._monitor', 'kicker._delivery'}


def test_a_hook_imports_no_asyncio():
    assert 'asyncio' not in imported_by(HOOK + INSTALL) - imported_by('import ops')


def test_a_hook_imports_jinja2_only_to_install():
    assert 'jinja2' not in imported_by(HOOK)


def test_the_daemon_imports_nothing_of_the_charms():
    modules = imported_by(DAEMON)
    assert 'jeepney' in modules
    assert not modules & {'ops', 'jinja2', 'lightkube'}
