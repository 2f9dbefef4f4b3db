"""The least that can kick a charm: `baselines.py file|service|poller APP`.

None of these retries, merges changes or learns whether its kick got through.
"""

import os
import subprocess
import sys
import time

POLL_PERIOD = 30
IN_CREATE, IN_DELETE = 0x100, 0x200


def kick(app: str) -> None:
    script = 'JUJU_DISPATCH_PATH=hooks/update-status ./dispatch'
    subprocess.run(['/usr/bin/juju-exec', '-u', f'{app}/0', script], check=False)


def listen_to_file(app: str) -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    events = libc.inotify_init()
    libc.inotify_add_watch(events, f'/run/bench/{app}'.encode(), IN_CREATE | IN_DELETE)
    while os.read(events, 4096):
        kick(app)


def listen_to_service(app: str) -> None:
    from jeepney import DBusAddress, MatchRule, message_bus, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    systemd, root = 'org.freedesktop.systemd1', '/org/freedesktop/systemd1'
    manager = DBusAddress(root, systemd, f'{systemd}.Manager')
    bus = open_dbus_connection('SYSTEM')
    load = new_method_call(manager, 'LoadUnit', 's', (f'switch@{app}.service',))
    rule = MatchRule(type='signal', member='PropertiesChanged')
    rule.header_fields['path'] = bus.send_and_get_reply(load).body[0]
    rule.add_arg_condition(0, f'{systemd}.Unit')
    bus.send_and_get_reply(message_bus.AddMatch(rule))
    bus.send_and_get_reply(new_method_call(manager, 'Subscribe'))
    was_on = False
    while signal := bus.receive():
        if (on := signal.body[1]['ActiveState'][1] == 'active') != was_on:
            was_on = on
            kick(app)


def poll(app: str) -> None:
    was_on = False
    while True:
        if (on := os.path.exists(f'/run/bench/{app}/switch')) != was_on:
            was_on = on
            kick(app)
        time.sleep(POLL_PERIOD)


if __name__ == '__main__':
    {'file': listen_to_file, 'service': listen_to_service, 'poller': poll}[sys.argv[1]](
        sys.argv[2]
    )
