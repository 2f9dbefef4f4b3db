"""A machine with the instruments on it, and the applications that are measured there."""

from __future__ import annotations

import contextlib
import functools
import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import jeepney

from tests.integration.cluster import Cluster
from tests.testbed.host import BedError, run
from tests.testbed.packing import pack

Source = Literal['file', 'service']
Watch = tuple[str, str, str | list[str]] | tuple[str, str, str, dict[str, Any]]
"""A name, the name of a kind, that kind's argument, and any options."""

# status-kicker counts a port or a file system as lasting after a minute, at its next look.
LASTING_SECONDS = 75.0

_PROGRAMS = Path(__file__).with_name('machine')
_PREPARE = """
tar -xf bench.tar -C /opt --no-same-owner
cp /opt/bench/*.service /etc/systemd/system/
systemctl daemon-reload
mv /usr/bin/juju-exec /opt/bench/juju-exec
cp /opt/bench/stamp /usr/bin/juju-exec
"""


def switch_file(app: str) -> str:
    return f'/run/bench/{app}/switch'


def switch_service(app: str) -> str:
    return f'switch@{app}.service'


def unit_of(app: str) -> str:
    return f'{app}/0'


def daemon_of(app: str) -> str:
    return f'kicker-{app}-0'


class Lab:
    """Each application has one unit and one switch, whose state it shows: `on` or `off`."""

    def __init__(self, cluster: Cluster, machine: str, instruments: subprocess.Popen[str]) -> None:
        self.cluster = cluster
        self.machine = machine
        self._instruments = instruments

    @classmethod
    @contextlib.contextmanager
    def on(cls, cluster: Cluster, machine: str) -> Iterator[Lab]:
        cluster.wait(lambda status: status.machines[machine].juju_status.current == 'started')
        with tempfile.TemporaryDirectory() as scratch:
            cluster.juju.scp(_bundle(Path(scratch)), f'{machine}:bench.tar')
        cluster.sh(machine, _PREPARE)
        command = ['juju', 'ssh', '--model', str(cluster.juju.model), machine]
        command.append('sudo python3 /opt/bench/instruments.py')
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as instruments:
            try:
                yield cls(cluster, machine, instruments)
            finally:
                assert instruments.stdin
                instruments.stdin.close()

    def call(self, name: str, *arguments: Any) -> Any:
        """Call a method of `machine.instruments.Instruments`."""
        assert self._instruments.stdin
        assert self._instruments.stdout
        print(json.dumps([name, *arguments]), file=self._instruments.stdin, flush=True)
        if not (answer := self._instruments.stdout.readline()):
            raise BedError(f'cannot measure on machine {self.machine}: {name}{arguments} failed')
        return json.loads(answer)

    def deploy_bare(self, app: str, baseline: Source | Literal['poller'] | None = None) -> None:
        """Deploy the charm without the library, and start the baseline that is to kick it."""
        self._deploy('bench-bare', app)
        if baseline:
            program = f'python3 -S /opt/bench/baselines.py {baseline} {app}'
            self.call('sh', f'systemd-run --quiet --unit={app} {program}')

    def deploy_kicked(self, app: str, source: Source, others: Sequence[Watch] = ()) -> None:
        """Deploy the charm with the library, which watches its switch and these others."""
        switch = {'file': ('File', switch_file(app)), 'service': ('Service', switch_service(app))}
        self.deploy_watching(app, [('switch', *switch[source]), *others])

    def deploy_watching(self, app: str, watches: Sequence[Watch]) -> None:
        """Deploy the charm with the library. It shows the watch named `switch`."""
        self.call('write', f'/run/bench/{app}/watches.json', json.dumps(watches))
        self._deploy('bench-kicked', app)

    def fillers(self, count: int) -> list[Watch]:
        """Return watches that are ready and stay so: services and files by turns."""
        services = [f'filler@{number}.service' for number in range(0, count, 2)]
        files = [f'/srv/fillers/{number}' for number in range(1, count, 2)]
        self.call('sh', f'mkdir -p /srv/fillers; touch /srv/fillers {shlex.join(files)}')
        self.call('sh', f'systemctl start basic.target {shlex.join(services)}')
        subjects = [('Service', name) for name in services] + [('File', path) for path in files]
        return [(f'filler-{number}', *subject) for number, subject in enumerate(subjects)]

    def _deploy(self, charm: str, app: str) -> None:
        """One at a time, so that no install hook waits for another."""
        self.call('sh', f'mkdir -p /run/bench/{app}')
        # systemd forgets a stopped service, and when it stopped, unless another refers to it.
        refer = f'--property=After={switch_service(app)} --remain-after-exit true'
        self.call('sh', f'systemd-run --quiet {refer}')
        self.cluster.juju.deploy(_packed(charm), app, to=self.machine)
        self.cluster.expect({unit_of(app): ('active', 'off')})
        self.cluster.settle(quiet=0.5)


@functools.cache
def _packed(charm: str) -> Path:
    return pack(f'tests/charms/{charm}')


def _bundle(scratch: Path) -> str:
    folder = shutil.copytree(_PROGRAMS, scratch / 'bench')
    shutil.copytree(jeepney.__path__[0], folder / 'jeepney')
    run(['gcc', '-O2', '-Wall', '-s', '-static', '-o', folder / 'stamp', folder / 'stamp.c'])
    return shutil.make_archive(str(scratch / 'bench'), 'tar', scratch, 'bench')
