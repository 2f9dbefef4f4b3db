"""A release builds, and the library installs from it or from git, whole, with no compiler."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kicker
from tests.testbed.host import CHECKOUT

pytestmark = pytest.mark.slow

UV = Path(sys.executable).with_name('uv')
PINS = CHECKOUT / 'requirements/charm.txt'
VERSION = kicker.__version__
WHEEL = f'charm_kicker-{VERSION}-py3-none-any.whl'

# Uses what a charm's first hook and its unit tests use, and prints the package's path.
USE = """
import importlib.metadata, pathlib, kicker, kicker.compat, kicker.cos, kicker.testing
from kicker._cos import content
from kicker._paths import Paths
from kicker._service import unit_file
from kicker._service.receipt import Needs
assert importlib.metadata.version('charm-kicker') == kicker.__version__
assert all(getattr(kicker, name) for name in kicker.__all__)
text = unit_file.render(Paths('a/0'), charm_folder='/c', python='py', needs=Needs())
assert 'Type=notify' in text
assert content.alert_groups(content.Topology('m', 'u', 'a', 'c'))['groups'][0]['rules']
assert (content.DASHBOARDS / 'kicker.json').is_file()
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


def build_release(tag, folder, repository):
    """Run what the release workflow runs."""
    return subprocess.run(
        ['.github/build-release', tag, folder],
        cwd=repository,
        env={**os.environ, 'PATH': f'{UV.parent}:{os.environ["PATH"]}', 'NO_COLOR': '1'},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


@pytest.fixture(scope='module')
def release(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp('release')
    done = build_release(f'v{VERSION}', folder, repository)
    assert done.returncode == 0, done.stdout
    assert 'Building wheel from source distribution' in done.stdout
    return folder


def test_a_release_is_a_wheel_and_an_sdist_of_this_version(release):
    assert sorted(os.listdir(release)) == [WHEEL, f'charm_kicker-{VERSION}.tar.gz']


@pytest.mark.parametrize('tag', [VERSION, f'v{VERSION}.1', 'v0.1.0'])
def test_a_tag_that_is_not_the_version_is_refused(tag, repository, tmp_path):
    done = build_release(tag, tmp_path, repository)

    assert done.returncode == 1
    assert f'the tag must be v{VERSION}' in done.stdout
    assert not os.listdir(tmp_path)


def test_a_folder_that_holds_other_files_is_refused(repository, tmp_path):
    (tmp_path / 'charm_kicker-0.1.0.tar.gz').touch()

    done = build_release(f'v{VERSION}', tmp_path, repository)

    assert done.returncode == 1
    assert 'is not empty' in done.stdout


def test_a_warning_from_twine_stops_the_release(repository, tmp_path):
    clone = tmp_path / 'clone'
    run('git', 'clone', '--quiet', repository, clone, cwd=tmp_path)
    (clone / 'README.md').write_text('')

    done = build_release(f'v{VERSION}', tmp_path / 'dist', clone)

    assert done.returncode == 1
    assert 'long_description' in done.stdout


@pytest.mark.parametrize('source', ['wheel', 'git'])
def test_it_installs_and_runs(source, repository, release, tmp_path):
    venv, tools = tmp_path / 'venv', tmp_path / 'tools'
    tools.mkdir()
    for tool in 'git', 'basename', 'sed', 'uname':  # git's own scripts need the last three.
        (tools / tool).symlink_to(shutil.which(tool))
    no_compiler = {**os.environ, 'PATH': str(tools), 'CC': '/bin/false'}
    run(UV, 'venv', '--python', sys.executable, venv, cwd=tmp_path)
    if source == 'wheel':  # Built from the sdist, so that is tested too.
        wanted = ['--no-build', release / WHEEL]
    else:
        wanted = [f'charm-kicker @ git+{repository.as_uri()}']

    install = [UV, 'pip', 'install', '--python', venv, '--constraints', PINS]
    run(*install, *wanted, cwd=tmp_path, env=no_compiler)

    package = Path(run(venv / 'bin/python', '-I', '-c', USE, cwd=tmp_path).strip())
    assert venv in package.parents
    assert files(package) == files(CHECKOUT / 'kicker')
    scripts = {f'_daemon/shell/{name}' for name in ('kick.sh', 'guard', 'hook_tools/status-set')}
    assert {'py.typed', '_templates/kicker.service.j2', *scripts} <= files(package)
    assert list(package.parent.glob('charm_kicker-*.dist-info/licenses/LICENSE'))
    watch = [venv / 'bin/kicker', 'watch', '-', '--once', '--format', 'json']
    assert json.loads(run(*watch, cwd=tmp_path, input='root: {file: /}'))['state'] == 'ready'
