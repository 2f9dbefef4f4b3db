"""Watch the pods of a Kubernetes cluster."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import Seconds, Watch, options

# Each takes a connection of its own.
_MAX_NAMESPACES = 32
_NAMESPACE = r'[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?'


class KubePods(Watch):
    """Ready when there are pods, and every one is Ready or has succeeded.

    A pod that is terminating counts as gone, and so does a failed one that its controller
    replaces. In the data, ``not_ready`` maps the first 100 pods that are not Ready to why,
    ``more`` counts the others, and ``any_ready`` says whether any pod is Ready or has succeeded::

        kicker.KubePods('/etc/kubernetes/admin.conf', namespaces=['kube-system'])

    Args:
        kubeconfig: The absolute path of a kubeconfig that may list and watch the pods. It need not
            exist yet.
        namespaces: Up to 32 namespaces. By default, all.
        selector: A label selector, as for ``kubectl get pods -l``.
        field_selector: As for ``kubectl get pods --field-selector``.
        minimum: How many pods there must be, in all the namespaces together.
        by_containers: Judge a running pod only by whether its containers are ready at this
            moment, as Canonical's ``k8s`` charm does. A terminating pod then counts until it has
            gone, and one that has crashed passes as soon as it runs.
    """

    _kind = 'kube-pods'
    _options = options(
        kubeconfig='text',
        namespaces='texts',
        selector='text',
        field_selector='text',
        minimum='number',
        by_containers='flag',
    )

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        namespaces: Iterable[str] | None = None,
        selector: str | None = None,
        field_selector: str | None = None,
        minimum: int = 1,
        by_containers: bool = False,
        period: Seconds = 30.0,
        timeout: Seconds = 20.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.kubeconfig = self._path('kubeconfig', kubeconfig)
        self.namespaces = None if namespaces is None else self._namespaces(namespaces)
        self.selector = None if selector is None else self._text('selector', selector)
        self.field_selector = (
            None if field_selector is None else self._text('field_selector', field_selector)
        )
        self.minimum = self._count('minimum', minimum, 0)
        self.by_containers = self._flag('by_containers', by_containers)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _namespaces(self, given: Iterable[str]) -> tuple[str, ...]:
        names = tuple(sorted(set(self._texts('namespaces', given))))
        if not names:
            raise self._bad('namespaces', 'is empty: leave it out to watch every namespace')
        if len(names) > _MAX_NAMESPACES:
            raise self._bad('namespaces', f'may hold {_MAX_NAMESPACES} names, not {len(names)}')
        for name in names:
            if not re.fullmatch(_NAMESPACE, name):
                problem = f'holds {name!r}, which is not a namespace: use a-z, 0-9 and "-"'
                raise self._bad('namespaces', problem)
        return names
