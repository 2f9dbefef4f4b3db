"""What the probes of services keep over a restart of the daemon."""

import asyncio
import contextlib
import json

import pytest

from kicker._probes.notes import Note
from kicker._probes.systemd import expected, journal
from kicker._probes.systemd.expected import Expected
from kicker._probes.systemd.runs import Run, Runs
from kicker._probes.workload.vitals.own_note import OwnNote


class Host:
    """One daemon's, unless it is given what another shares."""

    def __init__(self, beside=None):
        self._shared = beside._shared if beside else {}
        self.cleanup, self.tasks = contextlib.ExitStack(), []
        self.on_close = self.cleanup.callback

    def shared(self, kind):
        return self._shared.setdefault(kind, kind())

    def spawn(self, coroutine):
        self.tasks.append(asyncio.create_task(coroutine))
        return self.tasks[-1]

    async def in_thread(self, resource, call):
        return call()

    async def settle(self):
        while self.tasks:
            await self.tasks.pop()


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv('STATE_DIRECTORY', str(tmp_path))


def test_a_service_is_expected_until_it_is_forgotten_or_its_owner_stops_it(monkeypatch):
    async def main():
        host = Host()
        memory = Expected(host, 'w@*')
        memory.take({'w@brief'}, released=set())
        await asyncio.sleep(0)
        assert memory.names == set()

        monkeypatch.setattr(expected, 'LASTING', 0)
        host = Host()
        memory = Expected(host, 'w@*')
        memory.take({'w@1', 'w@2', 'w@3', 'w@enabled'}, released={'w@enabled'})
        await host.settle()
        memory.take({'w@1'}, released=set())
        assert Expected(Host(), 'w@*').names == {'w@1', 'w@2', 'w@3'}
        assert memory.note_intended_stop('w@2')
        assert not memory.forget('w@1')
        assert memory.forget('w@*')
        await host.settle()
        assert Expected(Host(), 'w@*').names == {'w@1'}

    asyncio.run(main())


def test_two_workload_watches_keep_what_each_has_learnt():
    async def main():
        first = Host()
        notes = OwnNote(first, 'a'), OwnNote(Host(first), 'b')
        await notes[0].save({'tcp': [80]})
        await notes[1].save({'tcp': [5432]})
        assert OwnNote(Host(), 'a').to_restore() == [{'tcp': [80]}]
        assert OwnNote(Host(), 'b').to_restore() == [{'tcp': [5432]}]

    asyncio.run(main())


def test_what_was_learnt_outlasts_the_release_and_a_change_of_options_but_goes_no_staler():
    async def main():
        await Note(Host(), 'vitals').save({'tcp': [80]})
        for options, before, after in (('a', 80, 81), ('b', 81, 82), ('a', 82, 83)):
            note = OwnNote(Host(), options)
            assert note.to_restore() == [{'tcp': [before]}]
            await note.save({'tcp': [after]})

    asyncio.run(main())


@pytest.mark.parametrize('junk', [{}, {'known_until': 1, 'last': [1]}, {'known_until': 'x'}])
def test_a_damaged_note_is_no_run(junk):
    runs = Runs()
    runs.restore(junk)
    assert (runs.last, runs.under_way) == (None, set())


def restarted(runs):
    new = Runs()
    new.restore(json.loads(json.dumps(runs.saved())))
    return new


def test_a_failure_outlasts_good_runs_and_a_restart():
    runs, failure = Runs(), Run('b', '2', 'exit-code', 3)
    runs.end(Run('b', '1', 'success', 0))
    assert runs.last_failure is None
    for run in (failure, Run('b', '3', 'success', 0), Run('b', '4', 'success', 0)):
        runs.end(run)
        runs = restarted(runs)
        assert (runs.last, runs.last_failure) == (run, failure)


def test_an_unknown_result_that_turns_out_good_is_no_failure():
    runs, failure = Runs(), Run('b', '1', 'exit-code', 3)
    runs.end(failure)
    runs.end(Run('b', '2', 'unknown'))
    assert runs.last_failure == runs.last
    runs = restarted(runs)
    runs.end(Run('b', '2', 'success', 0))
    assert runs.last_failure == failure


def test_the_journal_gives_how_a_run_failed_and_junk_is_skipped():
    run = {'INVOCATION_ID': 'ab', 'UNIT': 'b.service', '__REALTIME_TIMESTAMP': '5000000'}
    exited = {'COMMAND': 'ExecStart', 'EXIT_CODE': 'killed', 'EXIT_STATUS': '9'}
    entries = [
        run | exited | {'MESSAGE_ID': '98e322203f7a4ed290d09fe03c09fe15'},
        run | {'MESSAGE_ID': 'd9b373ed55a64feb8242e02dbe79a49c', 'UNIT_RESULT': 'signal'},
        {'INVOCATION_ID': 'cd', 'MESSAGE_ID': 'd9b373ed55a64feb8242e02dbe79a49c'},
        {'INVOCATION_ID': ['a', 'b']},
        [],
    ]
    output = '\n'.join([*map(json.dumps, entries), '{']).encode()
    assert journal.parse(output) == [(5.0, Run('b.service', 'ab', 'signal', -9), False)]
