"""Close the `Upgrade` resource that k8sd opens when a control plane's snap is refreshed.

While one is open, k8sd admits no control plane and changes no feature. k8sd closes it only once
every Node has that exact revision, which never happens after a rollback or across architectures.
"""

from __future__ import annotations

import contextlib
import logging

from cluster_kicker.core.retries import StepError
from cluster_kicker.kube import api
from cluster_kicker.machine import host

logger = logging.getLogger(__name__)

_CLOSED = ('Completed', 'Failed')
_FEATURE_UPGRADE = 'FeatureUpgrade'


def close(*, wait_for: str) -> None:
    """Raise `StepError` until none is left. `wait_for` says what must be done before closing."""
    from lightkube import ApiError, generic_resource
    from lightkube.types import PatchType

    # Look first: k8sd deletes the lock only after it has opened the Upgrade.
    refreshing = host.refresh_lock().exists()
    kind = generic_resource.create_global_resource(  # pyright: ignore[reportUnknownMemberType]
        'k8sd.io', 'v1alpha', 'Upgrade', 'upgrades'
    )
    is_open = False
    with (
        contextlib.suppress(api.NotFoundError),  # This k8sd has no such kind.
        api.client(host.ADMIN_CONF, "close k8sd's upgrade") as client,
    ):
        upgrades = client.list(kind)  # pyright: ignore[reportUnknownMemberType]
        for upgrade in map(api.as_json, upgrades):
            name, phase = upgrade['metadata']['name'], upgrade.get('status', {}).get('phase')
            if phase in _CLOSED:
                # k8sd never starts its controllers if a refresh finds this name taken.
                with contextlib.suppress(ApiError):  # Another control plane may be first.
                    client.delete(kind, name)
                continue
            is_open = True
            if phase != _FEATURE_UPGRADE and not wait_for:
                # Not deleted, since k8sd would then never upgrade the features.
                logger.info('closing %s, as every unit has one version', name)
                client.patch(  # pyright: ignore[reportUnknownMemberType]
                    kind.Status,
                    name,
                    {'status': {'phase': _FEATURE_UPGRADE, 'strategy': 'InPlace'}},
                    patch_type=PatchType.MERGE,
                )
    if is_open and wait_for:
        raise StepError(
            f"k8sd's upgrade is open, so no feature can change and no control plane can join: "
            f'{wait_for}'
        )
    if is_open:
        raise StepError("k8sd's upgrade is open until it has upgraded the features")
    if refreshing:
        raise StepError('k8sd has not finished its refresh: if this lasts, restart k8s.k8sd')
