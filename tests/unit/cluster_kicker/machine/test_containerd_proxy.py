"""The model's proxy settings reach containerd."""

import stat

from tests.unit.cluster_kicker.rig.members import worker


def test_containerd_gets_the_models_proxy_and_is_restarted_once_for_each_change():
    unit = worker()
    folder = unit.machine.root / 'systemd/snap.k8s.containerd.service.d'
    unit.environ = {
        'JUJU_CHARM_HTTPS_PROXY': 'http://me:p"$\\%@proxy:3128',
        'JUJU_CHARM_NO_PROXY': 'localhost',
    }

    unit.hook(unit.on.update_status()).hook(unit.on.update_status())

    environment = folder / 'cluster-kicker-proxy.env'
    assert environment.read_text().splitlines() == [
        r'HTTPS_PROXY="http://me:p\"\$\\%@proxy:3128"',
        'NO_PROXY="localhost"',
    ]
    assert stat.S_IMODE(environment.stat().st_mode) == 0o600

    unit.environ['JUJU_CHARM_HTTPS_PROXY'] = ''
    unit.hook(unit.on.update_status()).hook(unit.on.update_status())

    assert not folder.exists()
    assert [call[1] for call in unit.calls] == ['daemon-reload', 'try-restart'] * 2
