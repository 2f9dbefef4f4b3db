"""The machine agent. It runs in each container, on the distribution's Python."""

from pathlib import Path

AGENTS = Path('/var/lib/juju/agents')
TOOLS = Path('/var/lib/juju/tools')
CLIENT = TOOLS / 'jujud'
