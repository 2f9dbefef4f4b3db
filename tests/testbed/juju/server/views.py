"""The picture of a unit that its agent is sent whenever it changes: Juju's "remote state"."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tests.testbed.juju.common.link import Json

from . import model_config
from .entities import Relation, Unit

if TYPE_CHECKING:
    from .model import Model


def view_of(model: Model, unit: Unit) -> Json:
    app = unit.app
    return {
        'name': unit.name,
        'tag': unit.tag,
        'model': model.name,
        'model_uuid': model.uuid,
        'version': model.version,
        'machine': unit.machine.id,
        'address': unit.machine.address,
        'principal': unit.principal.name if unit.principal else '',
        'dying': unit.dying,
        'skips_stop': model.is_juju_4,  # Juju 4.0 often skips `stop` and `remove`.
        'charm': {
            'url': app.charm.url,
            'blob': app.charm.blob,
            'version': app.charm_version,
            'forced': app.refresh_forced,
        },
        'bindings': app.charm.bindings,
        'config': app.config,
        'options': list(app.charm.options),
        'has_leader': app.leader is not None,
        'leader_settings_version': None if model.is_juju_4 else app.leader_settings.version,
        'relations': {
            each.id: _relation(model, each, unit) for each in model.relations.of_unit(unit)
        },
        'vanished': unit.vanished,
        'keeps_vanished': model.is_early_juju_4,
        'outdated_secrets': [
            each for store, name in model.secret_stores(unit) for each in store.outdated(name)
        ],
        'obsolete_secrets': model.secrets.obsolete(unit.name, leader=unit.is_leader),
        'tasks': [task.request for task in unit.tasks.values() if not task.begun],
        'ports': unit.ports,
        'resolved': unit.resolved,
        'retry_hooks': model.config['automatically-retry-hooks'],
        'update_status_interval': model_config.seconds(
            model.config['update-status-hook-interval']
        ),
        'proxies': model_config.proxies(model.config),
    }


def _relation(model: Model, relation: Relation, unit: Unit) -> Json:
    members = relation.counterparts(unit, with_dying=model.is_juju_4)
    return {
        'dying': relation.dying,
        'members': {
            relation.name_for(unit.app, other.name): relation.bags[other.name].version
            for other in members
        },
        'app_version': relation.bags[relation.other(unit.app).name].version,
    }
