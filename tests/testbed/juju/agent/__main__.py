"""Run a machine's agent: `python3 -m jujud.agent CONTROLLER_ADDRESS MODEL_UUID MACHINE_ID`."""

import asyncio
import sys

from .machine import MachineAgent

asyncio.run(MachineAgent(*sys.argv[1:]).run())
