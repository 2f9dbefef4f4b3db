"""The two sides keep out of each other's dependencies."""

import subprocess
import sys

HOOK = """
import kicker, kicker._charm.machine, kicker._service.installation, kicker._service.removal
for name in kicker.__all__:
    getattr(kicker, name)
"""

DAEMON = """
import importlib, pkgutil, kicker._daemon, kicker._watches
for package in (kicker._daemon, kicker._watches):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):
        importlib.import_module(module.name)
import kicker._service.removal, kicker._cli
"""


def imported_by(program):
    program += '\nimport sys; print(*{name.partition(".")[0] for name in sys.modules})'
    return set(subprocess.check_output([sys.executable, '-c', program], text=True).split())


def test_a_hook_imports_nothing_of_the_watches_sources():
    modules = imported_by(HOOK)
    assert 'ops' in modules
    assert not modules & {'watchdog', 'jeepney', 'lightkube'}


def test_a_hook_imports_jinja2_only_to_install():
    assert 'jinja2' not in imported_by('import kicker._charm.machine; kicker.Kicker')


def test_the_daemon_imports_nothing_of_the_charms():
    modules = imported_by(DAEMON)
    assert 'jeepney' in modules
    assert not modules & {'ops', 'jinja2'}
