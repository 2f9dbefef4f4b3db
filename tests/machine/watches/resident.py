"""Runs on a machine as a service: one Workload watch, which tests ask about over a socket.

With arguments it is the client, and prints the answer to that request.
"""

import asyncio
import json
import signal
import socket
import sys

from kicker import Workload
from kicker._monitor.monitor import Monitor

SOCKET = '/run/resident.sock'


async def serve():
    readings, stops, history = [], [], []
    monitor, done = Monitor(), asyncio.Event()

    def note_units():
        history.append({name: each._asdict() for name, each in runner.units().items()})

    def on_event(event):
        if event.job == 'stop':
            stops.append(event.unit)
        asyncio.get_running_loop().call_soon(note_units)

    async def answer(reader, writer):
        method, *arguments = json.loads(await reader.readline())
        result = getattr(runner, method)(*arguments) if arguments else None
        await runner.check()
        note_units()
        reading = {'reason': readings[-1].reason, **readings[-1].data}
        facts = {'result': result, 'stops': stops, 'units': history[-1], 'history': history}
        writer.write(json.dumps(reading | facts).encode())
        writer.close()
        stops.clear()
        history.clear()

    runner = monitor.start(Workload(), readings.append)
    runner.on_unit_event = on_event
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, done.set)
    async with await asyncio.start_unix_server(answer, SOCKET):
        await done.wait()
    await monitor.close()


def ask(request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(json.dumps(request).encode() + b'\n')
        print(connection.makefile().read())


if __name__ == '__main__':
    ask(sys.argv[1:]) if sys.argv[1:] else asyncio.run(serve())
