"""Commands that make, change and remove applications, units and relations."""

from __future__ import annotations

from typing import Any

from tests.testbed.juju.common import JujuError, UsageError
from tests.testbed.juju.common.commands import key_values
from tests.testbed.juju.common.link import Json
from tests.testbed.juju.server import assumes
from tests.testbed.juju.server.charm import Charm
from tests.testbed.juju.server.entities import Application, Machine
from tests.testbed.juju.server.relations import Side

from .registry import JUJU, Request


@JUJU.add('deploy', n='num_units')
async def deploy(
    request: Request,
    path: str,
    name: str = '',
    *,
    num_units: int = 1,
    to: str = '',
    base: str = '',
    config: tuple[str, ...] = (),
    resource: tuple[str, ...] = (),
) -> None:
    charm = await _upload_charm(request, path)
    assumes.check(charm.assumes, request.model.version)
    if base and base not in charm.bases:
        raise JujuError(f'base "{base}" is not supported; the charm has {", ".join(charm.bases)}')
    if charm.subordinate and (to or num_units != 1):
        raise JujuError('cannot use --num-units or --to with subordinate application')
    settings = charm.parse_settings(key_values(config))
    resources = await _upload_resources(request, charm, resource)
    machines = _placements(request, to)
    app = request.model.add_app(name or charm.name, charm, base or charm.bases[0], settings)
    app.resources = resources
    if not charm.subordinate:
        _add_units(request, app, num_units, machines)
    request.say(f'Deploying "{app.name}" from local charm "{charm.name}" on {app.base}')


@JUJU.add('add-unit', n='num_units')
def add_unit(request: Request, name: str, *, num_units: int = 1, to: str = '') -> None:
    app = request.model.app(name)
    if app.charm.subordinate or app.dying:
        cause = 'is not alive' if app.dying else 'is a subordinate'
        raise JujuError(f'cannot add unit to application "{name}": application {cause}')
    _add_units(request, app, num_units, _placements(request, to))


@JUJU.add('refresh')
async def refresh(
    request: Request,
    name: str,
    *,
    path: str = '',
    config: tuple[str, ...] = (),
    resource: tuple[str, ...] = (),
    force_units: bool = False,
    force: bool = False,
    force_base: bool = False,
) -> None:
    app = request.model.app(name)
    charm = await _upload_charm(request, path)
    if charm.name != app.charm.name:
        raise JujuError(f'cannot refresh "{app.charm.name}" to "{charm.name}"')
    if not force:
        assumes.check(charm.assumes, request.model.version)
    settings = charm.parse_settings(key_values(config))
    resources = await _upload_resources(request, charm, resource)
    request.model.set_charm(app, charm)
    app.refresh_forced = force_units
    app.settings.update(settings)
    app.resources.update(resources)
    request.say(f'Added local charm "{charm.name}", revision {charm.revision}, to the model')


@JUJU.add('attach-resource')
async def attach_resource(request: Request, name: str, resource: str) -> None:
    app = request.model.app(name)
    attached = await _upload_resources(request, app.charm, (resource,))
    app.resources.update(attached)
    app.charm_version += 1
    if request.model.is_juju_4:
        for unit in request.model.units_of(app):
            unit.half_stored.update(attached)


@JUJU.add('config')
def configure(request: Request, name: str, *words: str, reset: str = '') -> Any:
    app = request.model.app(name)
    if not words and not reset:
        return _describe_config(app)
    is_read = len(words) == 1 and '=' not in words[0]
    named = [*words] if is_read else [key for key in reset.split(',') if key]
    for key in set(named) - app.charm.options.keys():
        raise JujuError(f'unknown option "{key}"')
    if is_read:
        return app.config.get(words[0])
    kept = {key: value for key, value in app.settings.items() if key not in named}
    app.settings = {**kept, **app.charm.parse_settings(key_values(words))}
    return None


@JUJU.add('resolve')
@JUJU.add('resolved')
def resolved(request: Request, *names: str, no_retry: bool = False, all: bool = False) -> None:
    failed = [unit for unit in request.model.units.values() if unit.in_error]
    for unit in failed if all else map(request.model.unit, names):
        if not unit.in_error:
            raise JujuError(f'unit "{unit.name}" is not in an error state')
        unit.resolved = 'skip' if no_retry else 'retry'


@JUJU.add('remove-unit')
def remove_unit(
    request: Request,
    *names: str,
    no_prompt: bool = False,
    destroy_storage: bool = False,
    force: bool = False,
    no_wait: bool = False,
) -> None:
    _check_force(force, no_wait)
    for unit in [request.model.unit(name) for name in names]:
        if unit.principal:
            raise JujuError(f'unit "{unit.name}" is a subordinate: remove its relation instead')
        request.model.remove_unit(unit, force=force, no_wait=no_wait)


@JUJU.add('remove-application')
def remove_application(
    request: Request,
    *names: str,
    no_prompt: bool = False,
    destroy_storage: bool = False,
    force: bool = False,
    no_wait: bool = False,
) -> None:
    _check_force(force, no_wait)
    for app in [request.model.app(name) for name in names]:
        request.model.remove_app(app, force=force, no_wait=no_wait)


@JUJU.add('offer')
def offer(request: Request, what: str) -> None:
    """Take `model.app:endpoint`, and name the offer after the application."""
    model_name, _, side = what.rpartition('.')
    model = request.controller.find_model(model_name or request.model_name)
    name, _, endpoint = side.partition(':')
    model.offers[name] = model.app(name), endpoint


@JUJU.add('relate')
@JUJU.add('integrate')
def integrate(request: Request, first: str, second: str) -> None:
    """The second may be an offer, as `model.name`."""
    model, (model_name, _, name) = request.model, second.rpartition('.')
    if not model_name:
        sides = _side(request, first), _side(request, second)
        model.relations.integrate(*sides, prefer_declared=not model.is_juju_4)
        return
    other = request.controller.find_model(model_name)
    if name not in other.offers:
        raise JujuError(f'offer "{second}" not found')
    model.relations.integrate_with_offer(
        _side(request, first), other.offers[name], other.relations
    )
    model.related_models.add(other)
    other.related_models.add(model)


@JUJU.add('remove-relation')
def remove_relation(request: Request, first: str, second: str, *, force: bool = False) -> None:
    relation = request.model.relations.find(_side(request, first), _side(request, second))
    relation.dying = True
    if force:
        relation.in_scope.clear()


def _check_force(force: bool, no_wait: bool) -> None:
    if no_wait and not force:
        raise UsageError('--no-wait without --force not valid')


def _side(request: Request, text: str) -> Side:
    """An application of this model, or else an offer that one of them consumes."""
    name, _, endpoint = text.partition(':')
    for relation in request.model.relations.by_id.values():
        offered = relation.consumer and relation.other(relation.consumer)
        if offered and offered.name == name and name not in request.model.apps:
            return offered, endpoint
    return request.model.app(name), endpoint


def _placements(request: Request, to: str) -> list[Machine]:
    return [request.model.machine(number) for number in to.split(',') if number]


def _add_units(request: Request, app: Application, count: int, machines: list[Machine]) -> None:
    for index in range(count):
        machine = machines[index] if index < len(machines) else request.model.add_machine(app.base)
        request.model.add_unit(app, machine)


async def _upload_charm(request: Request, path: str) -> Charm:
    if not path.startswith(('.', '/')):
        raise UsageError(f'the test bed has no Charmhub: "{path}" must be a path, as in ./a.charm')
    blob = await request.controller.blobs.add(request.path(path))
    return Charm(request.controller.blobs.path(blob['id']), blob)


async def _upload_resources(request: Request, charm: Charm, pairs: tuple[str, ...]) -> Json:
    resources = {}
    for name, file in key_values(pairs).items():
        if name not in charm.resources:
            raise JujuError(f'unrecognized resource "{name}"')
        path, filename = request.path(file), charm.resources[name]['filename']
        if (suffix := request.path(filename).suffix) not in ('', path.suffix):
            raise JujuError(
                f'incorrect extension on resource upload "{path.suffix}", expected "{suffix}"'
            )
        resources[name] = {'filename': filename, 'blob': await request.controller.blobs.add(path)}
    return resources


def _describe_config(app: Application) -> Json:
    settings = {}
    for key, option in app.charm.options.items():
        settings[key] = {'type': 'string', **option, 'source': 'unset'}
        if key in app.config:
            source = 'user' if key in app.settings else 'default'
            settings[key].update(source=source, value=app.config[key])
    return {
        'application': app.name,
        'application-config': {},
        'charm': app.charm.name,
        'settings': settings,
    }
