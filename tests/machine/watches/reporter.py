"""Runs on a machine: takes `[id, spec]` to start a watch and `[id, null]` to check it."""

import json
import os
import sys

from kicker._reading import to_json
from kicker._watches.monitor import Monitor
from kicker._watches.specs import from_spec


def say(*message):
    print(json.dumps(message), flush=True)


def main():
    print(os.getpid(), flush=True)
    monitor = Monitor()
    running = {}
    for number, spec in map(json.loads, sys.stdin):
        if spec is None:
            running[number].check(lambda n=number: say(n, None))
        else:
            watch = from_spec(spec)
            running[number] = monitor.start(watch, lambda r, n=number: say(n, to_json(r)))
    monitor.close()
    monitor.wait_closed()


if __name__ == '__main__':
    main()
