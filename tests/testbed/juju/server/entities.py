"""A model's entities. Their lifecycle rules are in model.py and relations.py."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tests.testbed.juju.common.link import Json, Link

from .charm import Charm, Endpoint, defaults

if TYPE_CHECKING:
    from tests.testbed import machines


@dataclass(frozen=True)
class Status:
    current: str
    message: str = ''
    since: float = field(default_factory=time.time)


class History:
    """A status and its earlier values."""

    def __init__(self, current: str, message: str = '') -> None:
        self.entries = [Status(current, message)]

    @property
    def now(self) -> Status:
        return self.entries[-1]

    def set(self, current: str, message: str = '') -> None:
        if (current, message) != (self.now.current, self.now.message):
            self.entries.append(Status(current, message))


@dataclass(eq=False)
class Machine:
    id: str
    hostname: str
    base: str
    provisioning: asyncio.Task[None] | None = None
    instance: machines.Machine | None = None
    instance_status: History = field(default_factory=lambda: History('pending'))
    agent: History = field(default_factory=lambda: History('pending'))
    address: str = ''
    link: Link | None = None
    last_sent: str = ''

    @property
    def is_lost(self) -> bool:
        return self.agent.now.current == 'started' and not self.link


@dataclass(eq=False)
class Bag:
    data: dict[str, str] = field(default_factory=dict)
    version: int = 0

    def write(self, changes: dict[str, str]) -> None:
        data = merged(self.data, changes)
        if data != self.data:
            self.data = data
            self.version += 1


@dataclass(eq=False)
class Application:
    name: str
    charm: Charm
    base: str
    settings: Json
    charm_version: int = 0
    """Rises with each refresh, and with each new resource."""
    refresh_forced: bool = False
    resources: dict[str, Json] = field(default_factory=dict)
    status: History = field(default_factory=lambda: History('unset'))
    workload_version: str = ''
    leader: str | None = None
    leader_settings: Bag = field(default_factory=Bag)
    lease: asyncio.TimerHandle | None = None
    dying: bool = False

    @property
    def config(self) -> Json:
        return {**defaults(self.charm.options), **self.settings}


@dataclass(eq=False)
class Task:
    """An action, or the command of a `juju exec`."""

    request: Json
    begun: bool = False
    outcome: asyncio.Future[Json] = field(default_factory=asyncio.Future)

    def fail(self, cause: str) -> None:
        self.outcome.set_result({'results': {}, 'log': [], 'failure': cause})


@dataclass(eq=False)
class Unit:
    name: str
    app: Application
    machine: Machine
    principal: Unit | None = None
    agent: History = field(default_factory=lambda: History('allocating'))
    workload: History = field(default_factory=lambda: History('waiting', 'waiting for machine'))
    uniter_state: Json = field(default_factory=dict)
    charm_state: dict[str, str] = field(default_factory=dict)
    charm_url: str = ''
    ports: dict[str, list[str]] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    resolved: str = ''
    half_stored: set[str] = field(default_factory=set)
    """Newly attached resources, whose next `resource-get` fails, as on Juju 4.0."""
    vanished: dict[str, str] = field(default_factory=dict)
    """Relations deleted under it, each with the one remote unit, if any, that it sees depart."""
    dying: bool = False
    forced: bool = False
    """Its removal does not wait for a failed hook or a lost agent."""
    dead: bool = False

    @property
    def tag(self) -> str:
        return f'unit-{self.name.replace("/", "-")}'

    @property
    def number(self) -> int:
        return int(self.name.partition('/')[2])

    @property
    def depth(self) -> int:
        """How many principals are above it."""
        return self.principal.depth + 1 if self.principal else 0

    @property
    def in_error(self) -> bool:
        return self.agent.now.current == 'error'

    @property
    def is_leader(self) -> bool:
        return self.app.leader == self.name


def merged(stored: Json, changes: Json) -> Json:
    """Apply a hook's changes, of which an empty one deletes its key."""
    return {key: value for key, value in {**stored, **changes}.items() if value}


@dataclass(eq=False)
class Relation:
    id: str
    ends: dict[Application, Endpoint]
    bags: dict[str, Bag] = field(default_factory=dict)
    """By the name of the unit or application. A departed unit's bag stays readable."""
    in_scope: list[Unit] = field(default_factory=list)
    never_departed: list[Unit] = field(default_factory=list)
    """Removed units that the other side still sees, as on Juju 4.0."""
    dying: bool = False
    consumer: Application | None = None
    """Across models, the application that the offering side knows only as `alias`."""
    alias: str = ''

    @property
    def is_peer(self) -> bool:
        return len(self.ends) == 1

    @property
    def container_scope(self) -> bool:
        return any(endpoint.container_scope for endpoint in self.ends.values())

    def other(self, app: Application) -> Application:
        return next((other for other in self.ends if other is not app), app)

    def name_for(self, viewer: Application, name: str) -> str:
        """The name of a unit or an application, as `viewer` sees it."""
        app, slash, number = name.partition('/')
        hidden = self.consumer and viewer is not self.consumer and app == self.consumer.name
        return self.alias + slash + number if hidden else name

    def real_name(self, name: str) -> str:
        app, slash, number = name.partition('/')
        return self.consumer.name + slash + number if self.consumer and app == self.alias else name

    def involves(self, unit: Unit) -> bool:
        if unit.app not in self.ends:
            return False
        if self.container_scope and unit.principal:
            # Two subordinates may be related too. Units then meet if they share a principal.
            return unit.principal.app in self.ends or self.other(unit.app).charm.subordinate
        return True

    def counterparts(self, unit: Unit, *, with_dying: bool = False) -> list[Unit]:
        """The units that `unit` sees. Juju 3.6 hides a dying one before it has left."""
        staying = [other for other in self.in_scope if with_dying or not other.dying]
        return [
            other
            for other in staying + self.never_departed
            if other is not unit
            and other.app is self.other(unit.app)
            and (
                not self.container_scope or (other.principal or other) is (unit.principal or unit)
            )
        ]
