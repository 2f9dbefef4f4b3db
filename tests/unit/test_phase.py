import pytest

from kicker import _phase


@pytest.mark.parametrize(
    ('story', 'held'),
    [
        ('install', True),
        ('data-storage-attached install peers-relation-created config-changed', True),
        ('install upgrade-charm', True),
        ('install start', False),
        ('install update-status', False),
        ('upgrade-charm', False),
        ('config-changed', False),
        ('install start REFRESH', True),
        ('install start REFRESH config-changed', False),
        ('install start stop', True),
        ('install start stop peers-relation-broken remove', True),
    ],
)
def test_kicks_are_held_outside_a_units_working_life(tmp_path, story, held):
    (tmp_path / '.juju-charm').write_text('local:app-1\n')
    for step in story.split():
        if step == 'REFRESH':
            (tmp_path / '.juju-charm').write_text('local:app-2\n')
        else:
            _phase.enter_hook(tmp_path, step)
    assert bool(_phase.hold(tmp_path)) is held


@pytest.mark.parametrize('text', ['', '1', '2 installing local:app-1', '\udcff'])
def test_a_record_that_cannot_be_read_counts_as_started(tmp_path, text):
    (tmp_path / _phase.FILE).write_text(text, errors='surrogateescape')
    assert _phase.hold(tmp_path) is None
