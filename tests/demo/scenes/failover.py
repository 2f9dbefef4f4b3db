"""A control plane of three that loses any one machine, the leader's included"""

from tests.demo.stage import Stage
from tests.integration.cluster import CP, WORKERS
from tests.integration.control_planes import WORKER, ControlPlanes


def play(stage: Stage) -> None:
    cluster = stage.cluster
    planes = ControlPlanes(cluster)

    stage.title('Three control planes and a worker')
    stage.cause('juju deploy')
    cluster.deploy(CP, units=3, **{'min-workers': 0})
    cluster.deploy(WORKERS)
    cluster.expect({CP: ('active', r'standby \S+ \S+$'), WORKERS: ('blocked', 'juju integrate')})
    stage.cause('juju integrate')
    cluster.integrate()
    cluster.expect({CP: ('active', '^1/1 workers'), WORKERS: ('active', '')})

    stage.title('1. The machine that is both leader and primary loses power, and comes back')
    _lose_the_leader(stage, planes, power=True)

    stage.title("2. Only the primary's API server stops")
    old = planes.agreed_primary()
    stage.cause(f'stop it on {old}', cluster.service(old, 'stop --no-block', 'kube-apiserver'))
    planes.agreed_primary(without=(old,))
    cluster.settle()
    stage.cause('start it', cluster.service(old, 'start', 'kube-apiserver'))
    planes.agreed_primary()

    stage.title('3. The leader and primary drops every packet, so that connections hang')
    _lose_the_leader(stage, planes, power=False)

    stage.title('4. Two of the three lose power')
    survivor = cluster.eventually('a leader', lambda: cluster.leader(CP))
    lost = planes.others(survivor)
    stage.cause(f'power off {" and ".join(lost)}', min([planes.power_off(unit) for unit in lost]))
    cluster.expect({survivor: ('waiting', 'quorum'), WORKER: ('waiting', 'is down')})
    stage.cause('power them on', min([planes.power_on(unit) for unit in lost]))
    planes.agreed_primary()

    stage.title("5. The leader's agent stalls inside leader work, until its lease moves")
    stage.cause('juju remove-relation, so that the worker will need a new token')
    cluster.remove_relation()
    cluster.wait(lambda status: 'workers' not in status.apps[CP].relations)
    cluster.expect({WORKER: ('blocked', '^no control plane')})
    cluster.settle()
    stage.cause('juju integrate, and freeze the leader as it issues the token')
    stalled = planes.stall_in_leader_work()
    stage.say('    Juju takes up to a minute to elect another.')
    cluster.expect({WORKER: ('active', '')})
    stage.say(f'    {cluster.leader(CP)} leads now, and has finished the work.')
    stage.cause(f'thaw {stalled}', planes.signal(stalled, 'jujud-machine-*.service', 'CONT'))
    cluster.expect({CP: ('active', '^1/1 workers')})
    cluster.settle()
    cluster.assert_never_updated_or_failed()
    stage.say('    No unit was ever in error.')

    print(stage.describe_kicker(planes.agreed_primary()))


def _lose_the_leader(stage: Stage, planes: ControlPlanes, *, power: bool) -> None:
    cluster = stage.cluster
    if planes.agreed_primary() != cluster.leader(CP):
        stage.cause("first move the primary to the leader, by stopping the others' API servers")
    old = planes.make_the_leader_primary()
    fault = planes.powered_off(old) if power else planes.dropping_packets(old)
    with fault as began:
        stage.cause(f'power off {old}' if power else f'drop the packets of {old}', began)
        new = planes.agreed_primary(without=(old,))
        stage.say(
            f'    The primary is {new}. Juju has {cluster.leader(CP) or "no one"} as leader.'
        )
        server, nodes = planes.nodes_through_kubeconfig(new)
        stage.say(f'    A fresh kubeconfig for {server} lists {len(nodes)} Nodes.')
        stage.cause('bring it back')
    stage.say(f'    The primary is {planes.agreed_primary()}.')
    cluster.settle()
