"""`kicker watch`, and how the command behaves as a process."""

import fcntl
import json
import os
import pty
import select
import signal
import subprocess
import sys

import pytest

from tests.unit.daemon.rig import until

PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
sys.modules.update(ops=None, jinja2=None)  # The daemon's copy of the code has neither.
from kicker._cli import main
sys.exit(main())
"""
KICKER = [sys.executable, '-c', PROGRAM]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / 'watches.yaml'
    path.write_text(f'marker: {{file: {tmp_path}/marker}}\nfolder: {{file: {tmp_path}}}\n')
    return path


@pytest.fixture
def follow(file):
    argv = [*KICKER, 'watch', file, '--format', 'json']
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout
        assert all(process.stdout.readline() for _ in range(2))
        yield process
        process.kill()


def test_once_prints_each_watch_and_says_whether_all_are_ready(machine, file):
    result = machine.kicker('watch', file, '--once', '--format', 'json')

    assert result.status == 1
    assert [(line['watch'], line['state']) for line in result.lines] == [
        ('marker', 'not-ready'),
        ('folder', 'ready'),
    ]
    assert list(result.lines[0]) == ['watch', 'state', 'reason', 'data', 'since']
    assert result.lines[0]['since']

    file.with_name('marker').touch()
    result = machine.kicker('watch', file, '--once')
    assert result.status == 0
    assert '\x1b' not in result.out


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        (None, 'watches.yaml: No such file or directory'),
        (b'# Nothing yet.\n', 'cannot find a watch in '),
        (b'a: {file: /a}\nb: {fiel: /b}\n', 'watches.yaml: line 2: '),
        (b'\x89PNG\x00\xff', 'cannot read '),
    ],
)
def test_a_bad_file_gets_one_line(machine, tmp_path, content, message):
    if content:
        (tmp_path / 'watches.yaml').write_bytes(content)

    result = machine.kicker('watch', tmp_path / 'watches.yaml')

    assert (result.status, result.out, result.err.count('\n')) == (2, '', 1)
    assert message in result.err


def test_once_waits_out_stable(machine, file):
    file.write_text('root: {file: /, stable: 0.1}')

    result = machine.kicker('watch', file, '--once')

    assert (result.status, result.out.split()[2:]) == (0, ['root', 'ready', '/', 'exists'])


def test_what_a_failed_command_printed_is_shown_under_it(machine, file):
    file.write_text('db: {command: [sh, -c, "echo refused >&2; exit 2"], timeout: 1m}')

    assert machine.kicker('watch', file, '--once').out.endswith('status 2\n    refused\n')
    [line] = machine.kicker('watch', file, '--once', '--format', 'json').lines
    assert (line['details'], line['data']) == ('refused', {'exit_code': 2})


def test_a_custom_probe_is_found_in_the_charms_folder(tmp_path):
    (tmp_path / 'src').mkdir()
    (tmp_path / 'src/probes.py').write_text(
        'import kicker\ndef lag(): return kicker.Reading("ready", "caught up")\n'
    )
    argv, text = [*KICKER, 'watch', '-', '--once'], 'lag: {custom: "probes:lag", timeout: 1m}'

    done = subprocess.run(argv, input=text, cwd=tmp_path, capture_output=True, text=True)

    assert done.stdout.split()[2:] == ['lag', 'ready', 'caught', 'up']


def test_changes_follow_until_ctrl_c(follow, file):
    file.with_name('marker').touch()
    line = json.loads(follow.stdout.readline())
    assert (line['watch'], line['state']) == ('marker', 'ready')

    follow.send_signal(signal.SIGINT)

    assert follow.communicate(timeout=30) == (b'', b'')
    assert follow.returncode == 130


@pytest.mark.parametrize('stop', [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_while_nobody_reads_its_output(file, stop):
    file.write_text(''.join(f'w{n}: {{file: /{"x" * 100}}}\n' for n in range(100)))
    unread, pipe = os.pipe()
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    with open(unread), open(pipe), subprocess.Popen([*KICKER, 'watch', file], stdout=pipe) as run:
        try:
            until(lambda: not select.select([], [pipe], [], 0)[1])
            run.send_signal(stop)

            assert run.wait(timeout=30) == 128 + stop
        finally:
            run.kill()


def test_a_closed_pipe_ends_it_quietly(follow, file):
    follow.stdout.close()
    file.with_name('marker').touch()

    assert follow.wait(timeout=30) == 141
    assert follow.stderr.read() == b''


@pytest.mark.parametrize(('no_color', 'coloured'), [('', True), ('1', False)])
def test_colour_is_for_terminals(machine, file, monkeypatch, no_color, coloured):
    monkeypatch.setenv('NO_COLOR', no_color)
    monkeypatch.setenv('TERM', 'xterm')
    screen, terminal = pty.openpty()
    with open(terminal, 'w') as stream, monkeypatch.context() as patch:
        patch.setattr(sys, 'stdout', stream)
        machine.kicker('watch', file, '--once')
        shown = os.read(screen, 4096)
    os.close(screen)

    assert b'not-ready' in shown
    assert (b'\x1b[' in shown) == coloured
