"""Everything that the charm does to the machine, and its probe. Unit tests replace this module."""

import os
import pathlib
import shutil
import subprocess

import kicker

HOME = pathlib.Path('/var/lib/postgresql')
CERTIFICATE = pathlib.Path('/etc/ssl/certs/ssl-cert-snakeoil.pem')  # What Debian configures.

_SET_UP = HOME / 'set-up-by-charm'
_BACKUP = '/usr/local/bin/postgresql-backup'
_ACCESS = 'hostssl replication replicator all scram-sha-256\n'
# The name of a write-ahead log file starts with its timeline. A replica gives no row.
_TIMELINE = 'SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8) WHERE NOT pg_is_in_recovery()'


class Error(Exception):
    """One of PostgreSQL's programs failed."""


def read_role() -> kicker.Reading:
    """Probe the role. A server that is down has not changed its role, so that reads `unknown`."""
    try:
        timeline = _sql(_TIMELINE)
    except Error:
        return kicker.Reading('unknown', 'PostgreSQL does not answer')
    if not timeline:
        return kicker.Reading('ready', data={'role': 'replica'})
    return kicker.Reading('ready', data={'role': 'primary', 'timeline': int(timeline, 16)})


def standby_signal() -> str:
    """Return the path of the file that a promotion deletes."""
    return str(_data() / 'standby.signal')


def endpoint(address: str) -> str:
    return f'[{address}]:5432' if ':' in address else f'{address}:5432'


def install(unit: str) -> None:
    if not shutil.which('pg_ctlcluster'):
        environ = {**os.environ, 'DEBIAN_FRONTEND': 'noninteractive'}
        subprocess.run(['apt-get', 'update'], env=environ, check=True)
        subprocess.run(['apt-get', 'install', '--yes', 'postgresql'], env=environ, check=True)
    script = pathlib.Path(__file__).with_name('backup.sh')
    subprocess.run(['install', script, _BACKUP], check=True)
    pathlib.Path('/etc/cron.d/postgresql-backup').write_text(f'@daily postgres {_BACKUP} {unit}\n')


def is_set_up() -> bool:
    return _SET_UP.exists()


def start_primary(password: str) -> None:
    """The server may still be recovering when this returns."""
    _configure(password)
    _systemctl('restart')


def set_up_primary(password: str) -> None:
    _sql('DROP ROLE IF EXISTS replicator;')
    _sql(f"CREATE ROLE replicator LOGIN REPLICATION PASSWORD '{password}';")
    _SET_UP.touch()


def set_up_replica(primary: str, password: str) -> None:
    """Replace this server's data with a copy of the primary's."""
    _configure(password)
    copy = _data().with_name('copy')
    shutil.rmtree(copy, ignore_errors=True)
    _run('pg_basebackup', '--checkpoint=fast', f'--dbname={_source(primary)}', f'--pgdata={copy}')
    _run('touch', f'{copy}/standby.signal')
    _systemctl('stop')
    shutil.rmtree(_data(), ignore_errors=True)
    copy.rename(_data())
    follow(primary)
    _systemctl('start')
    _SET_UP.touch()


def follow(primary: str) -> None:
    (_config() / 'conf.d/primary.conf').write_text(f"primary_conninfo = '{_source(primary)}'\n")
    reload()


def reload() -> None:
    """Have the server, if it runs, read its settings and its certificate again."""
    _systemctl('try-reload-or-restart')


def analyze() -> None:
    """Sample every table, since the counters that autovacuum goes by are not replicated.

    It runs in the background: the new endpoint is published only when the kick has ended.
    """
    start = ['systemd-run', '--quiet', '--collect', '--uid=postgres']
    subprocess.run([*start, 'vacuumdb', '--all', '--analyze-only'], check=True)


def retire() -> None:
    """Stop the server, and keep it from starting again. Its data stays."""
    (_config() / 'start.conf').write_text('disabled\n')
    _systemctl('stop')


def is_retired() -> bool:
    return is_set_up() and (_config() / 'start.conf').read_text() == 'disabled\n'


def _configure(password: str) -> None:
    (_config() / 'conf.d/listen.conf').write_text("listen_addresses = '*'\n")
    access = _config() / 'pg_hba.conf'
    access.write_text(access.read_text().replace(_ACCESS, '') + _ACCESS)
    _run('install', '--mode=600', '/dev/null', f'{HOME}/.pgpass')
    (HOME / '.pgpass').write_text(f'*:*:*:replicator:{password}\n')


def _source(primary: str) -> str:
    return f'host={primary} user=replicator sslmode=require connect_timeout=10'


def _config() -> pathlib.Path:
    return next(pathlib.Path('/etc/postgresql').glob('*/main'))


def _data() -> pathlib.Path:
    return HOME / _config().parent.name / 'main'


def _service() -> str:
    return f'postgresql@{_config().parent.name}-main.service'


def _systemctl(verb: str) -> None:
    subprocess.run(['systemctl', verb, _service()], check=True)


def _sql(statement: str) -> str:
    options = '--no-psqlrc', '--tuples-only', '--no-align', '--set=ON_ERROR_STOP=1'
    return _run('psql', *options, stdin=statement)


def _run(*argv: str, stdin: str = '') -> str:
    """Run a program as postgres. Unlike `su` and `sudo`, `setpriv` logs no session."""
    user = '--reuid=postgres', '--regid=postgres', '--init-groups', '--reset-env'
    command = ['setpriv', *user, *argv]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd='/')
    if done.returncode:
        raise Error(f'{argv[0]} failed: {done.stderr.strip()}')
    return done.stdout.strip()
