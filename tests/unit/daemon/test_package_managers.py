import asyncio

from kicker._daemon.activity.package_managers import PackageManagers

from .rig import DEADLINE


def test_callers_that_ask_about_different_snaps_each_get_an_answer(paths, mocker):
    mocker.patch('kicker._probes.systemd.snapd.changing', return_value={'db'})

    async def ask_in_turn():
        managers = PackageManagers(paths, lambda: None)
        while (answers := [managers.work(each) for each in ({'web'}, {'db', 'web'})])[0]:
            await asyncio.sleep(0.01)
        return answers

    answers = asyncio.run(asyncio.wait_for(ask_in_turn(), DEADLINE))
    assert answers == [None, 'snapd to finish with db']
