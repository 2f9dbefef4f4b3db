"""Installing, repairing and removing, under a temporary root, with systemctl's calls noted."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kicker
from kicker._charm.installer import Installer, needs_of
from kicker._paths import Paths
from kicker._service import code_copy, command, installation, receipt, removal, unit_file
from kicker._service.receipt import Needs
from kicker._service.systemctl import ServiceError


@pytest.fixture
def paths(tmp_path, monkeypatch):
    def systemctl(verb, *arguments):
        assert verb in {'enable', 'start', 'restart', 'stop', 'reset-failed', 'daemon-reload'}
        if verb == 'enable':
            link = tmp_path / 'etc/systemd/system/multi-user.target.wants' / arguments[-1]
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(f'../{link.name}')

    for module in (installation, removal):
        monkeypatch.setattr(module, 'systemctl', systemctl)
    monkeypatch.setattr(code_copy, '_NEEDED', {'pyyaml': 'yaml'})  # The rest take seconds.
    monkeypatch.setattr('os.fsync', lambda _: None)
    return Paths('my-app/0', tmp_path)


@pytest.fixture
def charm(tmp_path):
    (tmp_path / 'charm/src').mkdir(parents=True)
    (tmp_path / 'charm/.juju-charm').write_text('local:my-app-1\n')
    return tmp_path / 'charm'


@pytest.mark.parametrize(
    'damage',
    [
        lambda paths, _: paths.unit_file.write_text('[Unit]\n'),
        lambda paths, _: paths.boot_link.unlink(),
        lambda paths, _: paths.command.unlink(),
        lambda paths, _: paths.receipt.write_text('{"format": 1'),
        lambda paths, _: shutil.rmtree(paths.code.resolve()),
        lambda _, charm: (charm / '.juju-charm').write_text('local:my-app-2\n'),
    ],
    ids=['unit file', 'boot link', 'command', 'receipt', 'code', 'refresh'],
)
def test_damage_is_noticed_and_repaired(paths, charm, damage):
    installation.install(paths, charm, Needs())
    assert receipt.is_current(paths, charm, Needs())
    damage(paths, charm)
    assert not receipt.is_current(paths, charm, Needs())
    installation.install(paths, charm, Needs())
    assert receipt.is_current(paths, charm, Needs())
    assert len(list(paths.code.parent.iterdir())) == 2


def test_the_loss_of_any_one_file_of_the_library_is_noticed(paths, charm):
    installation.install(paths, charm, Needs())
    files = [path for path in (paths.code / 'kicker').rglob('*.*') if path.suffix != '.pyc']
    unnoticed = []
    for file in files:
        aside = file.rename(paths.root / 'aside')
        if receipt.is_current(paths, charm, Needs()):
            unnoticed.append(file)
        aside.rename(file)
    assert len(files) > 50
    assert unnoticed == []


def test_the_copy_stands_alone_and_holds_the_charms_code_when_asked(paths, charm, monkeypatch):
    needs = Needs(runs_code=True, charm_code=True)
    (charm / 'src/probes.py').write_text('ANSWER = 42\n')
    monkeypatch.syspath_prepend(charm / 'src')
    installation.install(paths, charm, needs)
    (charm / 'src/probes.py').write_text('half writ')
    program = 'import kicker, probes, yaml; print(kicker.__file__, probes.ANSWER)'
    argv = [sys.executable, '-E', '-S', '-c', program]
    output = subprocess.check_output(argv, cwd=paths.code, text=True)
    assert output == f'{paths.code.resolve()}/kicker/__init__.py 42\n'
    assert not receipt.is_current(paths, charm, needs)


def test_a_link_that_loops_hides_no_edit_of_the_charms_code(charm):
    needs, prints = Needs(runs_code=True, charm_code=True), set()
    modules = [charm / f'src/module{number}.py' for number in range(10)]
    for module in modules:
        module.touch()
        module.with_suffix('.loop').symlink_to(f'{module.stem}.loop')
    for module in modules:
        module.write_text('ANSWER = 42\n')
        prints.add(receipt.fingerprint(charm, needs))
    assert len(prints) == len(modules)


def test_a_probe_is_given_the_search_paths_of_the_hook(
    paths, charm, monkeypatch, tmp_path_factory
):
    system, libraries = tmp_path_factory.mktemp('system').resolve(), charm / 'usr/lib/arch'
    libraries.mkdir(parents=True)
    (libraries / 'libpq.so.5').touch()
    (charm / 'bundle.zip').touch()
    monkeypatch.setattr(sys, 'path', [*sys.path, str(system), str(charm / 'bundle.zip')])
    monkeypatch.setenv('LD_LIBRARY_PATH', f'{charm}/absent:{libraries.parent}:{libraries}')

    installation.install(paths, charm, Needs(runs_code=True, charm_code=True))

    copy, text = paths.code / 'charm-files', paths.programs_unit_file.read_text()
    assert f'"KICKER_LD_LIBRARY_PATH={copy}/usr/lib:{copy}/usr/lib/arch"' in text
    assert f':{system}:{copy}/bundle.zip"' in text
    assert (copy / 'usr/lib/arch/libpq.so.5').exists()
    assert (copy / 'bundle.zip').exists()


def test_an_install_that_fails_says_why_and_is_not_taken_for_done(paths, charm, mocker):
    mocker.patch.object(installation, 'systemctl', side_effect=[None, ServiceError('Job failed')])
    mocker.patch.object(installation, 'last_log_line', return_value='ImportError: no')
    with pytest.raises(ServiceError, match=r'cannot start kicker-my-app-0.service: ImportError'):
        installation.install(paths, charm, Needs())
    assert not paths.receipt.exists()


def test_installs_that_keep_failing_leave_only_the_copy_that_runs(paths, charm, mocker):
    installation.install(paths, charm, Needs())
    running = paths.code.resolve()
    mocker.patch.object(installation, 'systemctl', side_effect=ServiceError('Read-only'))
    for _ in range(2):
        with pytest.raises(ServiceError, match='Read-only'):
            installation.install(paths, charm, Needs())
    assert {path.resolve() for path in paths.code.parent.iterdir()} == {running}


def test_the_last_unit_to_go_takes_what_they_share(paths, charm):
    other = Paths('my-app/1', paths.root)
    for unit in (paths, other):
        installation.install(unit, charm, Needs(runs_code=True))
    removal.remove(paths)
    assert paths.command.exists()
    assert receipt.is_current(other, charm, Needs(runs_code=True))
    removal.remove(other)
    assert [path for path in paths.root.rglob('*') if 'kicker' in path.name] == []


def test_the_command_runs_the_code_of_the_unit_that_wrote_it_while_that_is_there(paths):
    def run():
        return subprocess.check_output([paths.command, 'status'], text=True)

    older = Paths('an-older-app/0', paths.root)
    for unit in older, paths:
        unit.code.mkdir(parents=True)
        (unit.code / 'kicker-command').write_text(f'echo {unit.unit} "$@"')
    command.install(paths)
    assert run() == 'my-app/0 status\n'
    shutil.rmtree(paths.state_folder)
    assert run() == 'an-older-app/0 status\n'


def test_the_command_gives_its_version_to_a_user_who_can_read_no_unit(paths):
    command.install(paths)
    printed = subprocess.check_output([paths.command, '--version'], text=True, cwd='/')
    assert printed == f'kicker {kicker.__version__}\n'


@pytest.mark.parametrize(
    ('has_socket', 'verbs'), [(True, ['start']), (False, ['start', 'restart'])]
)
def test_reviving_restarts_only_a_daemon_that_has_lost_its_socket(
    paths, charm, mocker, has_socket, verbs
):
    systemctl = mocker.patch.object(installation, 'systemctl')
    mocker.patch.object(Path, 'is_socket', return_value=has_socket)
    installation.revive(paths, charm, Needs())
    assert [call.args[0] for call in systemctl.call_args_list] == verbs


def test_another_program_named_kicker_is_left_alone(paths, charm):
    paths.command.parent.mkdir(parents=True)
    paths.command.write_text('theirs')
    installation.install(paths, charm, Needs())
    removal.remove(paths)
    assert paths.command.read_text() == 'theirs'


def render(charm_folder='/charm', **needs):
    return unit_file.render(
        Paths('app/0'),
        charm_folder=Path(charm_folder),
        python='/py',
        needs=Needs(**needs),
    )


def test_a_path_stays_one_word_of_the_unit_file():
    assert r'kicker._daemon app/0 "/a b/\"$$HOME\"/%%n"' in render('/a b/"$HOME"/%n')
    with pytest.raises(ValueError, match='in a unit file'):
        render('/a\nExecStart=/bin/evil')


def test_programs_take_nothing_from_the_daemons_sandbox():
    assert 'ProtectSystem=strict' in render()
    assert set(render().splitlines()) < set(render(runs_code=True).splitlines())


def test_the_service_for_programs_is_repaired_and_goes_with_the_last_of_them(paths, charm):
    needs = Needs(runs_code=True)
    installation.install(paths, charm, needs)
    assert receipt.is_current(paths, charm, needs)
    paths.programs_unit_file.write_text('[Unit]\n')
    assert not receipt.is_current(paths, charm, needs)
    installation.install(paths, charm, Needs())
    assert not paths.programs_unit_file.exists()


@pytest.mark.parametrize('is_rolled_back', [False, True])
def test_the_service_for_programs_removes_itself_only_after_a_rollback(
    paths, charm, is_rolled_back
):
    installation.install(paths, charm, Needs(runs_code=True))
    text = paths.programs_unit_file.read_text().replace('\\\n', '').replace('$$', '$')
    unit = dict(line.partition('=')[::2] for line in text.splitlines())
    if is_rolled_back:
        shutil.rmtree(paths.code / 'kicker/_probes/programs')
    subprocess.run(unit['ExecStopPost'], shell=True, check=True)
    assert Path(unit['ConditionPathExists']).exists() is not is_rolled_back
    assert paths.programs_unit_file.exists() is not is_rolled_back


def test_the_permits_follow_the_watches_with_no_new_install(paths, charm):
    starts = []
    installer = Installer(paths, charm, on_start=lambda: starts.append(1))
    old, new = (kicker.Command(['a', password]) for password in ('hush', 'rotated'))

    def permits(watches, at_least):
        installer.update(needs_of(watches, at_least), any_code=False)
        return {path.name for path in paths.permits.iterdir()}

    [first] = permits([old], Needs())
    [second] = permits([new], installer.installed_needs()) - {first}
    assert len(list(paths.permits.iterdir())) == 2
    assert permits([new], Needs()) == {second}
    assert starts == [1]


def test_the_needs_that_the_release_stored_are_read():
    assert Needs.from_json([True, False, [], []]) == Needs(runs_code=True)
    assert Needs.from_json([False, False, [], []]) == Needs()
