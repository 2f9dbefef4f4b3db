"""The library installs outside the checkout, whole, where there is no compiler."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.testbed.host import CHECKOUT

UV = Path(sys.executable).with_name('uv')
PINS = CHECKOUT / 'requirements/charm.txt'

# Uses what a charm's first hook and its unit tests use, and prints the package's path.
USE = """
import pathlib, kicker, kicker.compat, kicker.testing
from kicker._paths import Paths
from kicker._service import unit_file
from kicker._service.receipt import Needs
assert all(getattr(kicker, name) for name in kicker.__all__)
text = unit_file.render(Paths('a/0'), charm_folder='/c', python='py', needs=Needs(), variables={})
assert 'Type=notify' in text
print(pathlib.Path(kicker.__file__).parent)
"""


def run(*argv, cwd, **options):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(package):
    return {
        os.path.relpath(os.path.join(folder, name), package)
        for folder, _, names in os.walk(package, followlinks=True)
        for name in names
        if not name.endswith('.pyc')
    }


@pytest.fixture(scope='module')
def repository(tmp_path_factory):
    """A repository that holds the working tree, committed or not."""
    folder = tmp_path_factory.mktemp('repository')
    git = ['git', f'--git-dir={folder}/.git', '-c', 'user.name=test', '-c', 'user.email=']
    run('git', 'init', '--quiet', cwd=folder)
    run(*git, '--work-tree=.', 'add', '--all', cwd=CHECKOUT)
    run(*git, 'commit', '--quiet', '--no-gpg-sign', '--message', 'All', cwd=folder)
    run(*git, 'checkout', '--quiet', '--', '.', cwd=folder)
    return folder


@pytest.mark.parametrize('source', ['wheel', 'git'])
def test_it_installs_and_runs(source, repository, tmp_path):
    venv, tools = tmp_path / 'venv', tmp_path / 'tools'
    tools.mkdir()
    for tool in 'git', 'basename', 'sed', 'uname':  # git's own scripts need the last three.
        (tools / tool).symlink_to(shutil.which(tool))
    no_compiler = {**os.environ, 'PATH': str(tools), 'CC': '/bin/false'}
    run(UV, 'venv', '--python', sys.executable, venv, cwd=tmp_path)
    if source == 'wheel':  # Built from the sdist, so that is tested too.
        run(UV, 'build', '--python', venv, '--out-dir', tmp_path, repository, cwd=tmp_path)
        wanted = ['--no-build', *tmp_path.glob('charm_kicker-*-py3-none-any.whl')]
    else:
        wanted = [f'charm-kicker @ git+{repository.as_uri()}']

    install = [UV, 'pip', 'install', '--python', venv, '--constraints', PINS]
    run(*install, *wanted, cwd=tmp_path, env=no_compiler)

    package = Path(run(venv / 'bin/python', '-I', '-c', USE, cwd=tmp_path).strip())
    assert venv in package.parents
    assert files(package) == files(CHECKOUT / 'kicker')
    assert {'py.typed', '_daemon/kick.sh', '_templates/kicker.service.j2'} <= files(package)
    assert list(package.parent.glob('charm_kicker-*.dist-info/licenses/LICENSE'))
    watch = [venv / 'bin/kicker', 'watch', '-', '--once', '--format', 'json']
    assert json.loads(run(*watch, cwd=tmp_path, input='root: {file: /}'))['state'] == 'ready'
