"""A system bus with a systemd on it, which accepts a connection only when the test says so."""

import contextlib
import itertools
import socket
import threading

from jeepney import HeaderFields, Parser, new_error, new_method_return

from kicker._probes.systemd.unit import path_of
from tests.unit.probes.feed import DEADLINE


class FakeSystemd:
    def __init__(self, path):
        self.properties = {'ActiveState': 'active', 'SubState': 'running'}
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._listener.settimeout(DEADLINE)
        self._connection = None

    def accept(self):
        self._connection, _ = self._listener.accept()
        threading.Thread(target=self._serve, args=[self._connection], daemon=True).start()

    def hang_up(self):
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.close()
        self.hang_up()

    def _serve(self, connection):
        parser, serials = Parser(), itertools.count(1)
        with contextlib.suppress(OSError), connection, connection.makefile('rb') as file:
            file.readline()
            connection.sendall(b'OK 1234\r\n')
            file.readline()
            while data := file.read1():
                for call in parser.feed(data):
                    connection.sendall(self._answer(call).serialise(next(serials)))

    def _answer(self, call):
        member = call.header.fields[HeaderFields.member]
        if member == 'Hello':
            return new_method_return(call, 's', (':1.1',))
        if member == 'ListUnitsByNames':
            states = self.properties['ActiveState'], self.properties['SubState']
            rows = [(n, '', 'loaded', *states, '', path_of(n), 0, '', '/') for n in call.body[0]]
            return new_method_return(call, 'a(ssssssouso)', (rows,))
        if member == 'Get':
            return new_error(call, 'org.freedesktop.DBus.Error.UnknownProperty')
        return new_method_return(call)
