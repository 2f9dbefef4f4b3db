"""A stand-in for Juju 3.6 and 4.0 that runs packed machine charms in the test bed's containers.

It is faithful where a charm or its daemon could tell the difference, implements only what the
tests and the demo call, and refuses everything else.

    client.c   every command: `juju`, `juju-exec`, `juju-introspect` and the hook tools
    server/    the controller, which also parses and answers the `juju` command
    agent/     jujud-machine-N.service, in each container
    common/    what those two share
"""

from .bootstrap import controller

__all__ = ['controller']
