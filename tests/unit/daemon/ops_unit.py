"""A charm on the real ops and library, which the rig's daemon kicks through the real shell."""

import json
import os
import subprocess
import sys
from pathlib import Path

import kicker
from kicker._protocol import kick_output

from .rig import until

CHECKOUT = Path(kicker.__file__).parent.parent

# It runs the file `on-NAME` in each handler, and lists the handlers that ran in `handled`.
CHARM = """
import os, sys, time
from pathlib import Path
import ops, kicker, kicker._charm.kick_shell, kicker._paths

root = Path(sys.argv[1])
kicker._paths.Paths.__init__.__defaults__ = (root,)
kicker._charm.kick_shell.LONG_DEFERRED = 0 if (root / 'any-deferred-is-long').exists() else 3600

def note(file, text):
    with open(root / file, 'a') as lines:
        print(text, file=lines)

def gate():
    while (root / 'closed').exists():
        time.sleep(0.01)

class Charm(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        limit = float((root / 'limit').read_text())
        watches = {'switch': kicker.File(root / 'switch')}
        self.kicker = kicker.Kicker(self, watches, handler_timeout=limit)
        self.run('init')
        hooks = self.on.config_changed, self.on.update_status, self.on.collect_unit_status
        for event in *hooks, self.kicker.on.changed:
            framework.observe(event, self.on_event)

    def on_event(self, event):
        note('handled', event.handle.kind)
        self.run(event.handle.kind, event)

    def run(self, name, event=None):
        if (code := root / f'on-{name}').exists():
            exec(code.read_text())

(root / 'imported').touch()
ops.main(Charm)
"""

# As in Juju, a context's first answer is repeated.
STATUS_GET = """
[[ -e $ROOT/answer-$JUJU_CONTEXT_ID ]] || cp $ROOT/status $ROOT/answer-$JUJU_CONTEXT_ID
cat $ROOT/answer-$JUJU_CONTEXT_ID
"""
STATUS_SET = """
import json, pathlib, sys
root, status, *_, message = [w for w in sys.argv[1:] if not w.startswith("--application")]
line = json.dumps({"status": status, "message": message, "status-data": {}})
print(line, file=open(f"{root}/status-log", "a"), flush=True)
pathlib.Path(root, "draft").write_text(line)
pathlib.Path(root, "draft").replace(f"{root}/status")
"""
REPORT = """
cat <<END
manifolds:
  uniter:
    report:
      local-state:
        started: true
$(sed 's/^/        /' $ROOT/agent-state)
END
echo asked >>$ROOT/asked
"""
IDLE = {'operation-kind': 'continue', 'operation-step': 'pending'}
FAILED = {'operation-kind': 'run-hook', 'operation-step': 'pending', 'hook-kind': 'config-changed'}


class OpsUnit:
    def __init__(self, rig):
        self.rig, self.root = rig, rig.root
        self.agent_says(IDLE)
        self.set_status('active', '')
        self.write('limit', '300')
        self.write('charm.py', CHARM)
        # With this, the rig's commands take turns with each other and with hooks.
        self.write('machine-lock', '')
        (rig.charm / 'metadata.yaml').write_text('name: app')
        rig.program('usr/bin/juju-introspect', REPORT)
        rig.program('usr/bin/is-leader', 'echo false')
        rig.program('usr/bin/status-get', STATUS_GET)
        rig.program(
            'usr/bin/status-set', f'exec {sys.executable} -S -c \'{STATUS_SET}\' $ROOT "$@"'
        )
        rig.dispatch(
            'export JUJU_UNIT_NAME=app/0 JUJU_VERSION=3.6.0 JUJU_CHARM_DIR=$PWD\n'
            f'PYTHONPATH={CHECKOUT} exec {sys.executable} $ROOT/charm.py $ROOT'
        )

    def write(self, name, text):
        (self.root / f'{name}.draft').write_text(text)
        (self.root / f'{name}.draft').replace(self.root / name)

    def on(self, name, code):
        self.write(f'on-{name}', code)

    def agent_says(self, state):
        self.write('agent-state', ''.join(f'{key}: {value}\n' for key, value in state.items()))

    def set_status(self, status, message):
        self.write('status', json.dumps({'status': status, 'message': message, 'status-data': {}}))

    def status(self):
        return _pair((self.root / 'status').read_text())

    def status_log(self):
        return list(map(_pair, self.rig.lines('status-log')))

    def handled(self, name):
        return self.rig.lines('handled').count(name)

    def kicks(self):
        return self.rig.lines('ran').count(kick_output.DISPATCH_PATH)

    def change(self):
        self.rig.send(do='kick')

    def settle(self):
        until(lambda: self.rig.report()['watches']['switch']['probed'])
        self.rig.await_status('up-to-date')

    def hook(self):
        """Run config-changed, under the machine lock."""
        environ = {
            **os.environ,
            'PATH': f'{self.root}/usr/bin:{os.defpath}',
            'JUJU_CONTEXT_ID': os.urandom(4).hex(),
            'JUJU_HOOK_NAME': 'config-changed',
            'JUJU_DISPATCH_PATH': 'hooks/config-changed',
        }
        argv = ['flock', self.root / 'machine-lock', './dispatch']
        subprocess.run(argv, cwd=self.rig.charm, env=environ, check=True)


def _pair(line):
    fields = json.loads(line)
    return fields['status'], fields['message']
