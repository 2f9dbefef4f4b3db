"""Hook tools about relations and their network."""

from __future__ import annotations

import fcntl
import ipaddress
import socket
import struct
from pathlib import Path
from typing import Any

from ...common import JujuError, UsageError
from ...common.commands import Null
from ...common.link import Json
from .registry import TOOLS, ToolCall

_INTERFACE = 'eth0'
_SIOCGIFNETMASK = 0x891B


@TOOLS.add('relation-ids')
def relation_ids(call: ToolCall, endpoint: str) -> list[str]:
    hook = call.context.hook
    broken = hook.relation if hook and hook.kind == 'relation-broken' else None
    return sorted(
        f'{endpoint}:{number}'
        for number, relation in call.context.unit.state.relations.items()
        if relation.endpoint == endpoint and number != broken
    )


@TOOLS.add('relation-list', r='relation')
def relation_list(call: ToolCall, *, relation: str = '', app: bool = False) -> list[str] | str:
    number = call.context.find_relation(relation)
    if app:
        return call.context.unit.state.relations[number].remote_app
    return call.context.members(number)


@TOOLS.add('relation-get', r='relation')
async def relation_get(
    call: ToolCall, key: str = '-', owner: str = '', *, relation: str = '', app: bool = False
) -> Any:
    context = call.context
    number = context.find_relation(relation)
    if app:
        owner = owner.partition('/')[0] or context.unit.state.relations[number].remote_app
    elif not owner and context.hook:
        owner = context.hook.remote_unit
    if not app and '/' not in owner:
        raise UsageError(f'expected unit name, got "{owner}"')
    bag = await context.read_bag(number, owner)
    return bag if key == '-' else bag.get(key, Null)


@TOOLS.add('relation-set', r='relation')
async def relation_set(
    call: ToolCall,
    *pairs: str,
    relation: str = '',
    app: bool = False,
    file: str = '',
    help: bool = False,
) -> str | None:
    if help:  # charmhelpers looks for --file in it.
        return 'Usage: relation-set [-r ID] [--app] [--file FILE] key=value [key=value ...]'
    context = call.context
    number = context.find_relation(relation)
    settings = await call.settings(file, pairs)
    if app:
        await context.require_leader('cannot write relation settings')
    context.require_on_controller(number)
    owner = context.app if app else context.name
    context.bag_writes.setdefault((number, owner), {}).update(settings)
    return None


@TOOLS.add('relation-model-get', r='relation')
def relation_model_get(call: ToolCall, *, relation: str = '') -> Json:
    number = call.context.find_relation(relation)
    return {'uuid': call.context.unit.state.relations[number].remote_model}


@TOOLS.add('network-get', r='relation')
def network_get(
    call: ToolCall,
    binding: str,
    *,
    relation: str = '',
    primary_address: bool = False,
    bind_address: bool = False,
    ingress_address: bool = False,
) -> Json | str:
    if relation:
        call.context.find_relation(relation)
    if binding not in call.context.view['bindings']:
        raise JujuError(f'no network config found for binding "{binding}"')
    address = call.context.view['address']
    if (asked := primary_address + bind_address + ingress_address) > 1:
        raise UsageError("the test bed's network-get gives one address, or everything")
    if asked:
        return address
    network = ipaddress.ip_interface(f'{address}/{_netmask()}').network
    device: Json = {
        'mac-address': Path(f'/sys/class/net/{_INTERFACE}/address').read_text().strip(),
        'interface-name': _INTERFACE,
        'addresses': [{'hostname': '', 'value': address, 'cidr': str(network)}],
    }
    if call.format == 'yaml':  # Juju's YAML also has the older names, which charmhelpers reads.
        device['addresses'][0]['address'] = address
        device |= {'macaddress': device['mac-address'], 'interfacename': _INTERFACE}
    return {
        'bind-addresses': [device],
        'egress-subnets': [f'{address}/32'],
        'ingress-addresses': [address],
    }


def _netmask() -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        answer = fcntl.ioctl(probe, _SIOCGIFNETMASK, struct.pack('40s', _INTERFACE.encode()))
    return socket.inet_ntoa(answer[20:24])
