"""The machine agent. It runs in each container, on the distribution's Python.

On a machine this is part of the package `jujud`, so its imports must be relative.
"""

from pathlib import Path

AGENTS = Path('/var/lib/juju/agents')
TOOLS = Path('/var/lib/juju/tools')
CLIENT = TOOLS / 'jujud'
