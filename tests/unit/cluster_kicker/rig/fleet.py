"""Several simulated units that exchange relation data, one dispatch at a time."""

import json

from cluster_kicker.upgrades.upgrade import STABLE_PERIOD
from ops import testing

from tests.unit.cluster_kicker.rig import samples
from tests.unit.cluster_kicker.rig.samples import READY
from tests.unit.cluster_kicker.rig.unit import Unit

NEXT = '1.36-classic/stable'
LATER = STABLE_PERIOD + 1


class Fleet:
    """A cluster of members that are all Ready, whose primary is cp/0."""

    def __init__(self, control_planes, workers):
        self.control_planes = [self._member('cp', n) for n in range(control_planes)]
        self.workers = [self._member('w', n) for n in range(workers)]
        self.units = [*self.control_planes, *self.workers]
        self.upgraded = []
        """The units that have installed a snap, in order."""
        for unit in self.units:
            unit.daemon['nodes'] = samples.nodes(*(each.host for each in self.units))
            for name in ('api', 'node', 'kubelet', *(f'api-{n}' for n in range(control_planes))):
                unit.daemon[name] = READY
        for unit in self.control_planes:
            unit.staying = {each.name for each in self.control_planes}
            unit.edit('peers', local_app_data={'bootstrapper': 'cp/0', 'bootstrapped': 'true'})
        self.control_planes[0].edit('peers', local_unit_data=samples.claim(1, 0))
        self.exchange()

    def exchange(self):
        """Dispatch on each unit, last first, until no databag changes. No time passes."""
        for _ in range(20):
            before = self._bags()
            for unit in reversed(self.units):
                self._dispatch(unit)
            if self._bags() == before:
                return self
        raise AssertionError('the databags keep changing')

    def wait(self, seconds):
        for unit in self.units:
            unit.clock.sleep(seconds)
        return self.exchange()

    def _member(self, app, number):
        unit = Unit(app, number, leader=(app, number) == ('cp', 0), **{'min-workers': 0})
        role = unit.state.config['role']
        unit.machine.has_snap, unit.machine.role = True, role
        unit.daemon['snap'], unit.daemon['k8sd'] = samples.SNAP, samples.K8SD
        endpoint, remote = ('workers', 'w') if app == 'cp' else ('control-plane', 'cp')
        unit.put(testing.Relation(endpoint, remote_app_name=remote, remote_units_data={}))
        unit.machine.owner_record.write_text(
            json.dumps({'unit': unit.name, 'installed-snap': True})
        )
        memory = {'role': role, 'started': True, 'owner': True, 'source': samples.CHANNEL}
        memory |= {'member': True, 'node': unit.host}
        joined_through = unit.relation(endpoint).id if app == 'w' else None
        address = f'192.0.2.{number + 10}'
        return unit.set_stored_state(
            {**memory, 'address': address, 'joined_through': joined_through}
        )

    def _bags(self):
        return [
            dict(r.local_unit_data)
            for u in self.units
            for r in sorted(u.state.relations, key=lambda r: r.id)
        ]

    def _dispatch(self, unit):
        def bags(units, endpoint):
            return {n: each.bag(endpoint) for n, each in enumerate(units) if each is not unit}

        if unit in self.workers:
            unit.edit('control-plane', remote_units_data=bags(self.control_planes, 'workers'))
        else:
            unit.edit('peers', peers_data=bags(self.control_planes, 'peers'))
            unit.edit('workers', remote_units_data=bags(self.workers, 'control-plane'))
        unit.hook(unit.on.update_status()).kick()
        self.upgraded += [unit.name for call in unit.calls if call[0] == 'install']
        unit.calls.clear()


def change_channel(units, channel=NEXT):
    for unit in units:
        unit.configure(channel=channel)


def versions(fleet):
    return [unit.state.workload_version for unit in fleet.units]


def upgraded_control_plane(workers):
    fleet = Fleet(1, workers)
    change_channel(fleet.control_planes)
    return fleet.exchange().wait(LATER)
