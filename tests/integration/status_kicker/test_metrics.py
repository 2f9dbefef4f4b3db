"""Both charms on one machine, scraped by Debian's real Prometheus. The tests run in order."""

import base64
import json
import lzma
import math
import os
import re
import shlex

import pytest

from tests.integration import subordinate
from tests.integration.subordinate import DOWN, KICKER, UP, WATCH_NGINX, nginx
from tests.testbed.machines import Lxd
from tests.testbed.packages import install_packages
from tests.testbed.packing import pack

pytestmark = pytest.mark.slow

AGENT, PRINCIPAL = 'cos-agent', 'plain-hooks/0'
WATCHER, NODE = f'{KICKER}/0', 'node/0'
HOOK = '/var/lib/juju/agents/unit-plain-hooks-0/charm/hooks/update-status'


@pytest.fixture(scope='module', autouse=True)
def deployed(cluster, accepts_status_kicker):
    juju = cluster.juju
    juju.cli('add-machine')
    status = cluster.wait(lambda status: status.machines['0'].juju_status.current == 'started')
    if not os.environ.get('JUJU_CONTROLLER'):  # The bed has no network for the charm's apt.
        install_packages(Lxd.attach().machine(status.machines['0'].instance_id), 'prometheus')
    juju.deploy(pack('tests/charms/plain-hooks'), to='0')
    # Without a valid role it installs no Kubernetes, and still runs its daemon.
    charm = os.path.abspath(os.environ['CLUSTER_KICKER_CHARM'])
    juju.deploy(charm, 'node', to='0', config={'role': 'undecided'})
    subordinate.deploy(cluster, watches=WATCH_NGINX)
    juju.deploy(pack('tests/charms/cos-agent'))
    juju.integrate(KICKER, 'plain-hooks')
    juju.integrate(f'{AGENT}:juju-info', 'plain-hooks')
    cluster.expect({PRINCIPAL: UP, WATCHER: ('active', ''), NODE: ('blocked', 'role')})


def query(cluster, expression):
    """Return each series' labels and value."""
    command = f'promtool query instant -o json http://127.0.0.1:9090 {shlex.quote(expression)}'
    found = json.loads(cluster.sh('0', command))
    return [(series['metric'], float(series['value'][1])) for series in found]


def await_series(cluster, expression):
    return cluster.eventually(expression, lambda: query(cluster, expression))


def served_port(cluster, unit):
    return json.loads(cluster.sh('0', f'kicker metrics -u {unit} --format json'))['port']


def await_scrape(cluster, unit):
    port = cluster.eventually('a port', lambda: served_port(cluster, unit))
    await_series(cluster, f'up{{juju_unit="{unit}",instance="127.0.0.1:{port}"}} == 1')
    return port


def test_without_the_relation_nothing_is_served_and_the_command_works(cluster):
    for unit in WATCHER, NODE:
        assert served_port(cluster, unit) is None
        cluster.sh('0', f'kicker metrics -u {unit} >/tmp/text; promtool check metrics </tmp/text')


def test_each_unit_of_the_machine_is_scraped_on_its_own_port(cluster):
    for app in KICKER, 'node':
        cluster.juju.integrate(f'{app}:cos-agent', AGENT)

    ports = {await_scrape(cluster, unit) for unit in (WATCHER, NODE)}

    assert len(ports) == 2
    for port in ports:
        listeners = cluster.sh('0', f'ss -Hltn sport = :{port}').splitlines()
        assert [line.split()[3] for line in listeners] == [f'127.0.0.1:{port}']
        fetch = (
            f'import urllib.request as r; r.urlretrieve("http://127.0.0.1:{port}/metrics", "text")'
        )
        cluster.sh('0', f"cd /tmp; python3 -c '{fetch}'; promtool check metrics <text")
    await_series(cluster, 'kicker_watch_state{watch="nginx",state="ready"} == 1')
    await_series(cluster, 'kicker_service_state{service="nginx.service",state="running"} == 1')
    cluster.eventually('no alert, not even a pending one', lambda: not query(cluster, 'ALERTS'))


def test_a_daemon_that_is_down_is_noticed_and_one_whose_port_was_taken_is_found(cluster):
    cluster.settle()  # A hook would start it again.
    port = served_port(cluster, NODE)
    cluster.sh('0', 'systemctl stop kicker-node-0')
    ((alert, _),) = await_series(cluster, 'ALERTS{alertname="KickerDaemonDown"}')
    assert alert['juju_unit'] == NODE

    cluster.sh('0', f'systemd-run --unit other python3 -m http.server -d /srv -b 127.0.0.1 {port}')
    cluster.eventually('the other server', lambda: cluster.sh('0', f'ss -Hltn sport = :{port}'))
    cluster.sh('0', 'systemctl start kicker-node-0')

    assert await_scrape(cluster, NODE) != port
    cluster.sh('0', 'systemctl stop other')


def test_a_change_shows_and_a_failing_handler_is_counted(cluster):
    nginx(cluster, PRINCIPAL, 'stop')
    cluster.expect({PRINCIPAL: DOWN})
    await_series(cluster, 'kicker_watch_state{watch="nginx",state="not-ready"} == 1')
    await_series(cluster, 'kicker_service_state{service="nginx.service",state="stopped"} == 1')
    await_series(cluster, f'kicker_workload_down{{target="{PRINCIPAL}"}} == 1')

    cluster.sh('0', f'sed -i "2i exit 1" {HOOK}; kicker kick -u {WATCHER}')

    await_series(
        cluster, f'kicker_kicks_total{{target="{PRINCIPAL}",result="handler-failing"}} > 1'
    )


def test_every_query_of_the_published_dashboard_returns_data(cluster):
    published = json.loads(cluster.sh('0', f'cat /var/lib/cos-agent/{KICKER}-0.json'))
    (encoded,) = published['dashboards']
    dashboard = json.loads(lzma.decompress(base64.b64decode(encoded)))
    expressions = [target['expr'] for panel in dashboard['panels'] for target in panel['targets']]

    assert len(expressions) > 10
    for expression in expressions:
        # Grafana puts this in for "All".
        found = query(
            cluster, re.sub(r'\$juju_(model_uuid|model|application|unit)', '.*', expression)
        )
        assert found, expression
        assert not any(math.isnan(value) for _, value in found), expression


def test_the_failing_handler_fires_its_alert_until_it_is_mended(cluster):
    firing = 'ALERTS{alertname="KickerKicksFailing",alertstate="firing"}'
    ((alert, _),) = await_series(cluster, firing)
    assert (alert['target'], alert['juju_unit']) == (PRINCIPAL, WATCHER)
    assert alert['severity'] == 'critical'

    cluster.sh('0', f'sed -i 2d {HOOK}; kicker kick -u {WATCHER}')

    cluster.eventually('the end of the alert', lambda: not query(cluster, firing))


def test_the_stopped_server_fires_its_alert_until_it_runs(cluster):
    firing = 'ALERTS{alertname="KickerWorkloadDown",alertstate="firing"}'
    ((alert, _),) = await_series(cluster, firing)
    assert (alert['target'], alert['juju_unit']) == (PRINCIPAL, WATCHER)

    nginx(cluster, PRINCIPAL, 'start')

    cluster.eventually('the end of the alert', lambda: not query(cluster, firing))


def test_removing_the_relation_closes_the_port(cluster):
    port = served_port(cluster, WATCHER)
    cluster.juju.remove_relation(f'{KICKER}:cos-agent', AGENT)
    cluster.eventually('the end of serving', lambda: served_port(cluster, WATCHER) is None)
    assert cluster.sh('0', f'ss -Hltn sport = :{port}') == ''
    await_scrape(cluster, NODE)
