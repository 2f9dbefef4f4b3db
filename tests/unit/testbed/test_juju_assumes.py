"""The stand-in enforces `assumes` as Juju does, and what status-kicker's lets in."""

import contextlib
import re

import pytest
import yaml

from tests.testbed.host import CHECKOUT
from tests.testbed.juju.common import JujuError
from tests.testbed.juju.server import assumes

STATUS_KICKER = yaml.safe_load((CHECKOUT / 'charm/status-kicker/charmcraft.yaml').read_text())


def test_the_refusal_lists_what_is_not_met():
    block = ['juju >= 3', {'any-of': [{'all-of': ['juju >= 3.6', 'juju < 4']}, 'juju >= 4.1']}]

    with pytest.raises(JujuError) as refusal:
        assumes.check(block, '4.0.14')

    assert str(refusal.value).splitlines() == [
        'Charm cannot be deployed because:',
        '  - charm requires at least one of the following:',
        '    - charm requires all of the following:',
        '      - charm requires Juju version < 4.0.0, model has version 4.0.14',
        '    - charm requires Juju version >= 4.1.0, model has version 4.0.14',
    ]


@pytest.mark.parametrize(
    ('version', 'accepted'),
    [
        ('3.5.7', False),
        ('3.6.0', True),
        ('3.6.26', True),
        ('4.0.0', False),
        ('4.0.14', False),
        ('4.0.15', True),
        ('4.1.0', True),
    ],
)
def test_status_kicker_leaves_out_the_versions_with_endless_subordinates(version, accepted):
    with contextlib.nullcontext() if accepted else pytest.raises(JujuError):
        assumes.check(STATUS_KICKER['assumes'], version)


def test_the_how_to_gives_other_subordinates_the_same_assumes():
    text = (CHECKOUT / 'docs/how-to/monitor-a-fleet.md').read_text()
    (block,) = re.findall(r'```yaml\n(assumes:.*?)```', text, re.DOTALL)
    assert yaml.safe_load(block)['assumes'] == STATUS_KICKER['assumes']
