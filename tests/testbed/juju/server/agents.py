"""The controller's end of its connections with machine agents."""

from __future__ import annotations

import asyncio
import contextlib
import traceback
from collections.abc import AsyncIterator
from typing import Any

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.link import Json, Link

from .controller import Controller
from .entities import Machine
from .facade import UnitFacade
from .model import Model


async def accept(
    controller: Controller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Serve a connection, whose first message asks for a download or logs a machine in."""
    link = Link(reader, writer)
    messages = link.messages()
    ended = contextlib.suppress(StopAsyncIteration, ConnectionError, asyncio.CancelledError)
    with contextlib.closing(writer), ended:
        first = await anext(messages)
        if 'download' in first:
            with controller.blobs.path(first['download']).open('rb') as blob:
                await asyncio.get_running_loop().sendfile(writer.transport, blob)
            return
        model = next((m for m in controller.models.values() if m.uuid == first['model']), None)
        if model and first['machine'] in model.machines:
            await _serve(model, model.machines[first['machine']], link, messages)


async def _serve(model: Model, machine: Machine, link: Link, calls: AsyncIterator[Json]) -> None:
    if machine.link:
        machine.link.close()
    machine.link, machine.last_sent = link, ''
    machine.address = link.writer.get_extra_info('peername')[0]
    machine.agent.set('started')
    model.settle()
    async for call in calls:
        try:
            reply = {'result': _dispatch(model, call)}
        except JujuError as error:
            reply = {'error': str(error)}
        except Exception:
            traceback.print_exc()
            reply = {'error': f'bug in the stand-in for Juju:\n{traceback.format_exc()}'}
        if call['method'] != 'log':
            model.settle()  # Before the reply, so that no agent acts on a view that predates it.
        if call['id'] is not None or call['method'] == 'ping':
            link.send(id=call['id'], **reply)
    if machine.link is link:
        machine.link = None
        model.settle()


def _dispatch(model: Model, call: Json) -> Any:
    if call['method'] == 'ping':
        return None
    return getattr(UnitFacade(model, model.unit(call['unit'])), call['method'])(**call['args'])
