"""A stand-in for `getaddrinfo`, so that no lookup leaves the machine."""

import socket
import threading

_getaddrinfo = socket.getaddrinfo


class FakeDns:
    """Answers from `names`. Other lookups hang until `give_up`, and then fail as glibc's do."""

    def __init__(self):
        self.names = {}
        self.hanging = set()
        self._gave_up = threading.Event()

    def give_up(self):
        self._gave_up.set()

    def getaddrinfo(self, name, port, **options):
        if options.get('flags', 0) & socket.AI_NUMERICHOST:
            return _getaddrinfo(name, port, **options)
        if name not in self.names:
            self.hanging.add(name)
            self._gave_up.wait()
            raise socket.gaierror(socket.EAI_AGAIN, 'Try again')
        if not self.names[name]:
            raise socket.gaierror(socket.EAI_NONAME, 'Name or service not known')
        options['flags'] = socket.AI_NUMERICHOST
        return [each for ip in self.names[name] for each in _getaddrinfo(ip, port, **options)]
