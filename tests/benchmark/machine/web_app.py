"""What gunicorn serves. `/?0.5` takes half a second, and files under /run/bench break it."""

import os
import time

if os.path.exists('/run/bench/workers-die'):
    time.sleep(0.3)
    os._exit(1)  # As when a compiled module crashes. An exception would end the master too.


def application(environ, start_response):
    while os.path.exists('/run/bench/workers-hang'):
        time.sleep(0.05)
    time.sleep(float(environ['QUERY_STRING'] or 0))
    start_response('200 OK', [('Content-Length', '3')])
    return [b'ok\n']
