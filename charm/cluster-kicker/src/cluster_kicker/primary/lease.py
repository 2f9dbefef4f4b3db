"""Record each claim of the primary in a Kubernetes Lease, so that the first for an epoch stands.

A unit with hooks queued reads old peer data, and cannot see there that a peer has claimed.
"""

from __future__ import annotations

import logging

from cluster_kicker.core.retries import StepError
from cluster_kicker.juju.claims import Claim
from cluster_kicker.kube import api
from cluster_kicker.machine import host

logger = logging.getLogger(__name__)

_NAME, _NAMESPACE = 'cluster-kicker-primary', 'kube-system'
_TIMEOUT = 2.0


def first_claimant(claim: Claim) -> str:
    """Return the unit that claimed this epoch first. A failure must not hold up a failover."""
    try:
        try:
            return _record(claim)
        except api.ConflictError:
            return _record(claim)
    except StepError as error:
        logger.warning('%s', error)
        return claim.unit


def _record(claim: Claim) -> str:
    from lightkube.models.coordination_v1 import LeaseSpec
    from lightkube.models.meta_v1 import ObjectMeta
    from lightkube.resources.coordination_v1 import Lease

    spec = LeaseSpec(holderIdentity=claim.unit, leaseTransitions=claim.epoch)
    with api.client(host.ADMIN_CONF, 'record the claim', _TIMEOUT) as client:
        found = client.list(  # pyright: ignore[reportUnknownMemberType]
            Lease, namespace=_NAMESPACE, fields={'metadata.name': _NAME}
        )
        lease = next(iter(found), None)
        if lease is None:
            client.create(Lease(metadata=ObjectMeta(name=_NAME, namespace=_NAMESPACE), spec=spec))
        elif (recorded := lease.spec or LeaseSpec()).leaseTransitions == claim.epoch:
            return recorded.holderIdentity or claim.unit
        elif (recorded.leaseTransitions or 0) < claim.epoch:
            client.replace(Lease(metadata=lease.metadata, spec=spec))
    return claim.unit
