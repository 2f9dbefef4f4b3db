"""Runs on a machine: takes `[id, spec]` to start a watch and `[id, null]` to check it."""

import asyncio
import json
import os
import sys

from kicker._monitor.monitor import Monitor
from kicker._probes.systemd import expected
from kicker._reading import to_json
from kicker._watches.specs import from_spec


def say(*message):
    print(json.dumps(message), flush=True)


async def main():
    expected.LASTING = float(os.environ.get('LASTING', expected.LASTING))
    requests, monitor, runners = asyncio.StreamReader(), Monitor(), {}
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(requests), sys.stdin
    )
    print(os.getpid(), flush=True)
    async for line in requests:
        number, spec = json.loads(line)
        if spec is None:
            runners[number].check().add_done_callback(lambda _, n=number: say(n, None))
        else:
            watch = from_spec(spec)
            runners[number] = monitor.start(watch, lambda r, n=number: say(n, to_json(r)))
    await monitor.close()


if __name__ == '__main__':
    asyncio.run(main())
