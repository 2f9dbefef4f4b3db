"""Run in place of `dispatch`: runs the charm, and prints how many processes it started."""

import runpy
import sys

STARTS = {'subprocess.Popen', 'os.fork', 'os.forkpty', 'os.posix_spawn', 'os.system'}

started = []
sys.addaudithook(lambda event, _: event in STARTS and started.append(event))
try:
    runpy.run_path('src/charm.py', run_name='__main__')
finally:
    print(len(started))
