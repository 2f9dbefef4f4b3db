"""A test snap named ``k8s`` that behaves like Canonical Kubernetes, with no store.

etcd, the API server, controller manager, scheduler, kubelet and containerd are the real programs.
k8sd and the workers' API proxy are stand-ins: see the ``k8sd`` folder, which ships in the snap.
No image can be pulled, so a pod runs only after `import_image`. kube-proxy only stays up.
"""

from tests.testbed.k8s._build import build_empty_snap, build_snap, programs
from tests.testbed.k8s._client import (
    K8sdError,
    await_k8sd,
    bootstrap,
    call_k8sd,
    failing_feature,
    install,
    join,
    join_token,
)
from tests.testbed.k8s._image import IMAGE, import_image

__all__ = [
    'IMAGE',
    'K8sdError',
    'await_k8sd',
    'bootstrap',
    'build_empty_snap',
    'build_snap',
    'call_k8sd',
    'failing_feature',
    'import_image',
    'install',
    'join',
    'join_token',
    'programs',
]
