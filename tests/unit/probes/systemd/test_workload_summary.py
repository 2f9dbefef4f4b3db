"""How what the kernel shows joins the services in a Workload reading."""

from kicker._probes.workload.summary import summarise

FAULT = {'kind': 'port', 'service': 'a.service', 'subject': '80/tcp', 'reason': '80/tcp is closed'}


def test_a_fault_is_not_ready_and_comes_after_the_services():
    reading = summarise({'a.service': 'running'}, {}, [FAULT])
    assert (reading.state, reading.data['faults']) == ('not-ready', [FAULT])
    reading = summarise({'a.service': 'running', 'b.service': 'failed'}, {}, [FAULT])
    assert reading.reason == 'b.service has failed, 80/tcp is closed'


def test_a_lost_address_is_a_change_but_ready():
    reading = summarise({'a.service': 'running'}, {}, lost_addresses=['192.0.2.1'])
    assert (reading.state, reading.data['lost-addresses']) == ('ready', ['192.0.2.1'])


def test_a_daemon_outside_any_service_is_a_workload():
    reading = summarise({}, {}, daemons=['tinyproxy'])
    assert (reading.state, reading.reason) == ('ready', 'tinyproxy is running')
