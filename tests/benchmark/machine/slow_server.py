"""A web server that listens only after a delay, and notes when it did and when it was asked."""

import socket
import sys
import time
from pathlib import Path

if __name__ == '__main__':
    port, delay, times = int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
    time.sleep(delay)
    before = time.time()
    with socket.create_server(('127.0.0.1', port)) as server:
        (times / 'listening').write_text(str(before))
        while True:
            with server.accept()[0] as client:
                client.recv(4096)
                with (times / 'asked').open('a') as asked:
                    print(time.time(), file=asked)
                client.sendall(b'HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n')
