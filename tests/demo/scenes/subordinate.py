"""A charm that you cannot change, with and without status-kicker"""

from tests.demo.stage import Stage
from tests.integration import subordinate
from tests.integration.daemon import Daemon
from tests.integration.subordinate import DOWN, KICKER, UP, alarm, nginx
from tests.testbed.packing import pack

PRINCIPALS = ('plain-ops', 'plain-hooks')
UNITS = tuple(f'{app}/0' for app in PRINCIPALS)
HEALER = 'healer/0'
CALM, STOPPED = ('active', 'on a change of workload$'), alarm('nginx', 'is not running')


def play(stage: Stage) -> None:
    cluster = stage.cluster
    charms = [pack(f'tests/charms/{app}') for app in PRINCIPALS]
    healer = pack('tests/charms/healer')

    stage.title('1. Two ordinary charms for nginx, which look at it only in update-status')
    stage.cause('juju deploy: one written with ops, one with shell hooks')
    for charm in charms:
        stage.juju.deploy(charm)
    cluster.expect(dict.fromkeys(UNITS, UP))

    stage.title('2. Alone, they do not notice that it stops')
    for unit in UNITS:
        stage.cause(f'stop nginx on {unit}', nginx(cluster, unit, 'stop'))
    cluster.settle(quiet=5.0)
    cluster.expect(dict.fromkeys(UNITS, UP))
    stage.say('    Both still say "nginx is up", and would for up to an hour.')

    stage.title('3. With status-kicker they show that it is down, and so does status-kicker')
    stage.cause(f'juju deploy {KICKER}, with no option, and integrate it')
    subordinate.deploy(cluster)
    for app in PRINCIPALS:
        stage.juju.integrate(KICKER, app)
    kickers = [subordinate.unit_on(cluster, unit) for unit in UNITS]
    cluster.expect(dict.fromkeys(UNITS, DOWN) | dict.fromkeys(kickers, STOPPED))
    cluster.settle()

    stage.title('4. The status follows each start and stop')
    for unit, kicker in zip(UNITS, kickers, strict=True):
        for verb, status, own in (('start', UP, CALM), ('stop', DOWN, STOPPED)):
            stage.cause(f'{verb} nginx on {unit}', nginx(cluster, unit, verb))
            cluster.expect({unit: status, kicker: own})
            cluster.settle()

    stage.title(f'$ juju run {kickers[0]} status')
    print(stage.juju.run(kickers[0], 'status').results['status'])

    stage.title('5. Beside a charm that restarts what is down, a stopped server stays stopped')
    stage.cause(f'juju deploy healer, and integrate {KICKER}')
    stage.juju.deploy(healer)
    kicker = subordinate.integrate_without_options(cluster, HEALER)
    daemon = Daemon(cluster, kicker)
    daemon.expect_rest('nginx.service is running')
    stage.cause(f'stop nginx on {HEALER}', nginx(cluster, HEALER, 'stop'))
    cluster.expect({kicker: alarm('nginx', 'is not running', 'the charm wants to restart nginx')})
    daemon.expect_rest('nginx.service is not running')
    state = cluster.sh(HEALER, 'systemctl is-active nginx || true')
    stage.say(f'    nginx is {state}. The hook was ended, and the status that it set taken back.')
    stage.say(f'    So {HEALER} still says active, and only {kicker} shows the fault.')
    stage.say("    The charm will restart nginx in Juju's own update-status.")
