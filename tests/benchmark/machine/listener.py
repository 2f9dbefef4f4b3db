"""Listens on a port, keeps each connection until its client leaves, and has a file open to write.

SIGUSR1 closes the port, and the process lives on.
"""

import os
import selectors
import signal
import socket
import sys

with (
    open(f'{os.environ["STATE_DIRECTORY"]}/data', 'a'),
    socket.create_server(('127.0.0.1', int(sys.argv[1])), backlog=4096) as server,
    selectors.DefaultSelector() as selector,
):
    signal.signal(signal.SIGUSR1, lambda *_: server.close())
    selector.register(server, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is server:
                selector.register(server.accept()[0], selectors.EVENT_READ)
            else:
                selector.unregister(key.fileobj).fileobj.close()
