"""A client of the Kubernetes API. Few dispatches need one, so lightkube is imported lazily."""

from __future__ import annotations

import contextlib
import pathlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from cluster_kicker.core.retries import StepError

if TYPE_CHECKING:
    from lightkube import Client


class NotFoundError(StepError):
    """The object, or its kind, does not exist."""


class ConflictError(StepError):
    """Someone else has created or changed the object first."""


@contextlib.contextmanager
def client(kubeconfig: pathlib.Path, operation: str, timeout: float = 10.0) -> Generator[Client]:
    """Yield a client, and turn whatever fails in the block into a `StepError`."""
    import httpx2
    from lightkube import ApiError

    try:
        with _open(kubeconfig, operation, timeout) as opened:
            yield opened
    except (httpx2.HTTPError, OSError) as error:
        code = error.status.code if isinstance(error, ApiError) else None
        kind = {404: NotFoundError, 409: ConflictError}.get(code or 0, StepError)
        raise kind(f'cannot {operation}: {error}') from None


def as_json(resource: Any) -> dict[str, Any]:
    """Return an object as the API sent it. lightkube's models are only partly typed."""
    return resource.to_dict()


def _open(kubeconfig: pathlib.Path, operation: str, timeout: float) -> Client:
    import httpx2
    from lightkube import Client, KubeConfig

    try:
        config = KubeConfig.from_file(kubeconfig)
        return Client(config, timeout=httpx2.Timeout(timeout), trust_env=False)
    # k8sd rewrites it in place, so it may end anywhere. The error's text may quote a key.
    except Exception:
        raise StepError(f'cannot {operation}: {kubeconfig} is missing or incomplete') from None
