"""status-kicker on a Juju where relating it to a COS agent would create units without end."""

import jubilant
import pytest

from tests.integration import subordinate
from tests.integration.cluster import JUJU_4

JUJU_VERSION = JUJU_4


def test_status_kicker_is_refused(cluster):
    if not subordinate.is_refused_by(cluster.juju):
        pytest.skip('this needs a Juju 4.0 before 4.0.15')

    with pytest.raises(jubilant.CLIError) as refusal:
        subordinate.deploy(cluster)

    assert 'charm requires Juju version >= 4.0.15' in refusal.value.stderr
    assert not cluster.juju.status().apps
