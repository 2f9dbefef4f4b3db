"""A rolling upgrade of three control planes and a worker, with the API up throughout"""

from tests.demo.stage import Stage
from tests.integration import api_client
from tests.integration.cluster import CP, WORKERS
from tests.integration.control_planes import WORKER, ControlPlanes
from tests.testbed.k8s import build_empty_snap, build_snap

CP1 = f'{CP}/1'
OLD_DATASTORE = '/var/snap/k8s/common/var/lib/k8s-dqlite'


def play(stage: Stage) -> None:
    cluster = stage.cluster
    planes = ControlPlanes(cluster)
    too_new, new = build_empty_snap('1.36.0'), build_snap('1.35.0')

    stage.title('Three control planes and a worker, on 1.34')
    stage.cause('juju deploy, and juju integrate')
    cluster.deploy(CP, units=3)
    cluster.deploy(WORKERS)
    cluster.integrate()
    planes.agreed_primary()
    cluster.settle()

    stage.title('1. A minor version cannot be skipped')
    stage.cause(f'juju attach-resource {CP}: 1.36')
    stage.juju.cli('attach-resource', CP, f'k8s-snap={too_new}')
    cluster.expect({CP: ('blocked', 'cannot skip')})

    servers = [planes.address(unit) for unit in cluster.units(CP)]
    with api_client.polling(cluster, WORKER, servers) as counts:
        stage.title('2. Control planes go first, one at a time, and a failure stops the rest')
        stage.say(f'    {CP1} has the files of an old datastore, which the snap will refuse.')
        cluster.sh(CP1, f'mkdir {OLD_DATASTORE}; touch {OLD_DATASTORE}/db')
        stage.cause('juju attach-resource, to both applications: 1.35')
        for app in (CP, WORKERS):
            stage.juju.cli('attach-resource', app, f'k8s-snap={new}')
        cluster.expect({CP1: ('blocked', 'failed'), f'{CP}/2': ('active', 'is stopped')})
        cluster.settle()

        stage.title('3. Once that is fixed, the upgrade continues')
        stage.cause(f'remove those files, and juju run {CP1} upgrade')
        cluster.sh(CP1, f'rm -r {OLD_DATASTORE}')
        stage.juju.run(CP1, 'upgrade')
        cluster.expect({CP: ('active', r'standby \S+ \S+$'), WORKERS: ('active', ':6443$')})

    versions = {app: shown.version for app, shown in stage.juju.status().apps.items()}
    stage.say('    ' + ', '.join(f'{app} {version}' for app, version in versions.items()))
    stage.say(
        f'    A client read from the API servers in turn: {counts.answered} times one answered, '
        f'and {counts.unanswered} times none did.'
    )
