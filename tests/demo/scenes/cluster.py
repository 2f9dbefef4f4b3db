"""A control plane and two workers, whose status is always current"""

import pathlib
import tempfile

import jubilant

from tests.demo.stage import Stage
from tests.integration import idle_charm
from tests.integration.cluster import CP, WORKERS

CP0, WORKER0 = f'{CP}/0', f'{WORKERS}/0'
BOTH_BLOCKED = {CP: ('blocked', 'juju integrate'), WORKERS: ('blocked', 'juju integrate')}
ALL_ACTIVE = {CP: ('active', '^2/2 workers'), WORKERS: ('active', '')}


def play(stage: Stage) -> None:
    cluster = stage.cluster

    stage.title('1. Unrelated, both sides are blocked')
    stage.cause('juju deploy: one control plane, two workers')
    cluster.deploy(CP)
    cluster.deploy(WORKERS, units=2)
    cluster.expect(BOTH_BLOCKED)
    cluster.settle()

    stage.title(
        '2. Integrated, all turn active, though each Node is Ready only after the last hook'
    )
    stage.cause(f'juju integrate {CP}:workers {WORKERS}:control-plane')
    cluster.integrate()
    cluster.expect(ALL_ACTIVE)
    cluster.settle()

    stage.title("3. A worker's kubelet stops")
    stage.cause(f'stop kubelet on {WORKER0}', cluster.service(WORKER0, 'stop', 'kubelet'))
    cluster.expect({WORKER0: ('waiting', 'kubelet'), CP: ('active', '^1/2 workers')})
    cluster.settle()
    stage.cause('start it', cluster.service(WORKER0, 'start', 'kubelet'))
    cluster.expect(ALL_ACTIVE)
    cluster.settle()

    stage.title('4. The API server stops')
    stage.cause('stop kube-apiserver', cluster.service(CP0, 'stop --no-block', 'kube-apiserver'))
    cluster.expect({CP: ('waiting', 'kube-apiserver'), WORKERS: ('waiting', 'is down')})
    cluster.settle()
    stage.cause('start it', cluster.service(CP0, 'start', 'kube-apiserver'))
    stage.say("    A worker's own proxy may take a minute to try the server again.")
    cluster.expect(ALL_ACTIVE)
    description = stage.describe_kicker(WORKER0)

    stage.title('5. The relation is removed')
    stage.cause('juju remove-relation')
    cluster.remove_relation()
    cluster.expect(BOTH_BLOCKED)
    cluster.settle()
    stage.cause(f'juju config {CP} min-workers=0')
    stage.juju.config(CP, {'min-workers': 0})
    cluster.expect({CP: ('active', '')})

    stage.title('6. The applications are removed')
    _remove_and_check(stage)

    stage.title(f'The kicker of {WORKER0}, as it was after step 4')
    print(description)


def _remove_and_check(stage: Stage) -> None:
    cluster = stage.cluster
    machines = [cluster.machine(unit) for unit in cluster.units()]
    stage.cause('juju deploy an idle charm, so that the machines stay')
    with tempfile.TemporaryDirectory() as folder:
        idle_charm.deploy(stage.juju, pathlib.Path(folder), machines)
    stage.juju.wait(lambda status: jubilant.all_active(status, idle_charm.NAME))
    cluster.on_status = lambda _: None
    stage.cause('juju remove-application')
    stage.juju.remove_application(CP, WORKERS)
    cluster.wait(lambda status: list(status.apps) == [idle_charm.NAME])
    for machine in machines:
        left = cluster.traces(machine) or 'no unit file, process or state is left'
        print(f'    machine {machine}: {left}')
