"""Runs on a machine as a service: one Workload watch, which tests ask about over a socket.

Without `--serve` it is the client: it has a method called, and prints what a check then finds.
"""

import asyncio
import json
import signal
import socket
import sys

SOCKET = '/run/resident.sock'


async def serve():
    from kicker import Workload
    from kicker._monitor.monitor import Monitor

    readings, stops, history = [], [], []
    monitor, done = Monitor(), asyncio.Event()

    def note_units():
        history.append({name: each._asdict() for name, each in runner.units().items()})

    def on_event(event):
        if event.job == 'stop':
            stops.append(event.unit)
        asyncio.get_running_loop().call_soon(note_units)

    async def answer(reader, writer):
        request = json.loads(await reader.readline())
        result = getattr(runner, request[0])(*request[1:]) if request else None
        await runner.check()
        note_units()
        reading = {'reason': readings[-1].reason, **readings[-1].data}
        facts = {'result': result, 'stops': stops, 'units': history[-1], 'history': history}
        writer.write(json.dumps(reading | facts).encode())
        writer.close()
        stops.clear()
        history.clear()

    runner = monitor.start(Workload(ignore=['resident']), readings.append)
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
    asyncio.run(serve()) if sys.argv[1:] == ['--serve'] else ask(sys.argv[1:])
