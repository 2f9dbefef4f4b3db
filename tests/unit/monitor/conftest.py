from tests.unit.probes.conftest import monitor, sockets, start

__all__ = ['monitor', 'sockets', 'start']
