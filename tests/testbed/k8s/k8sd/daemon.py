"""The state of the k8sd process and of its database."""

import enum
import math
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import yaml

from . import features, files, members, pki, server, services
from .errors import Deadline, Error, failing_as
from .node import Member, check_address, is_worker


class Database(enum.Enum):
    NOT_INITIALIZED = 'Database is not yet initialized'
    STARTING = 'Database is still starting'
    ONLINE = 'Database is online'


class Daemon:
    def __init__(self, dispatch: Callable[['Daemon', server.Request], Any]) -> None:
        self._dispatch: server.Dispatch = lambda request: dispatch(self, request)
        self.node: Member | None = None
        self.database = Database.NOT_INITIALIZED
        self.started = False
        self.stopping = False
        # Taken by the one bootstrap or join of this process. If that fails, k8sd re-executes.
        self.join_lock = threading.Lock()

    def start(self) -> None:
        files.STATE.mkdir(mode=0o711, parents=True, exist_ok=True)
        files.make_private_folders(files.DATABASE, files.TRUSTSTORE, files.STATE / 'certificates')
        if not (files.STATE / 'server.key').exists():
            for name, text in pki.issue(None, 'k8sd').named('server').items():
                files.write_by_rename(files.STATE / name, text)
        # The socket opens before the database is loaded, so a member is briefly uninitialised.
        server.serve_control_socket(self._dispatch)
        if (files.DATABASE / 'info.yaml').exists():
            self._resume()
        else:
            self.started = True

    def begin(self, node: Member) -> None:
        """Take the first step of bootstrap or join."""
        check_address(node.address)
        saved = {'name': node.name, 'address': node.address, 'servers': {}}
        files.write_in_place(files.DAEMON_YAML, yaml.safe_dump(saved))
        self.node, self.database = node, Database.STARTING

    def open_database(self, node: Member, identity: pki.Pair, everyone: list[Member]) -> None:
        """Become a member. From here k8sd calls itself initialised, with no service started."""
        files.write_by_rename(files.CLUSTER_CERT, identity.cert)
        files.write_by_rename(files.CLUSTER_KEY, identity.key)
        members.trust_only(everyone)
        with failing_as(f'failed to listen on {node.address}'):
            server.serve_cluster_port(node, self._dispatch)
        info = yaml.safe_dump({'Address': node.address})
        files.write_by_rename(files.DATABASE / 'info.yaml', info)
        self.database = Database.ONLINE

    def require_database(self) -> Member:
        if self.database is not Database.ONLINE or not self.node:
            raise Error(self.database.value, 503)
        return self.node

    def require_control_plane(self) -> Member:
        node = self.require_database()
        if is_worker():
            raise Error('this action is restricted on workers', 403)
        return node

    def re_execute(self) -> NoReturn:
        """Start afresh under the same PID, so that systemd sees no restart."""
        os.execv(sys.executable, sys.orig_argv)

    def _resume(self) -> None:
        node = Member.local()
        self.node, self.database = node, Database.STARTING
        no_deadline = Deadline(math.inf)
        # At boot, the machine may not have its address yet.
        no_deadline.retry(lambda: server.serve_cluster_port(node, self._dispatch))
        if not is_worker():
            no_deadline.retry(members.require_quorum, pause=1.0)
        self.database, self.started = Database.ONLINE, True
        features.start()
        with failing_as('failed to start services', only_log=True):
            services.start(services.WORKER if is_worker() else services.CONTROL_PLANE)
