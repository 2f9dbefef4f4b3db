"""The API of the ``juju_systemd_notices`` charm library: a charm changes only its import."""

from ._charm.systemd_notices import (
    Service,
    ServiceStartedEvent,
    ServiceStoppedEvent,
    SystemdNotices,
)

__all__ = ['Service', 'ServiceStartedEvent', 'ServiceStoppedEvent', 'SystemdNotices']
