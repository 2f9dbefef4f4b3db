"""A container image made of a machine's own `sh` and `sleep`, so that a pod can run after all."""

import json

from tests.testbed.machines import Machine

IMAGE = 'localhost/pause:latest'  # Also each pod's sandbox.

_BUILD = """
cd "$(mktemp -d)"
programs='/bin/sh /bin/sleep'
libraries=$(ldd $programs | grep -o '/[^ :]*[.]so[^ ]*' | sort -u)
tar -chf layer.tar --hard-dereference $programs $libraries
digest=$(sha256sum layer.tar | cut -d' ' -f1)
printf "$1" "$(dpkg --print-architecture)" "$digest" >config.json
printf "$2" >manifest.json
tar -c manifest.json config.json layer.tar | ctr -n k8s.io images import --snapshotter native -
"""
_CONFIG = {
    'architecture': '%s',
    'os': 'linux',
    'config': {'Cmd': ['/bin/sleep', 'infinity']},
    'rootfs': {'type': 'layers', 'diff_ids': ['sha256:%s']},
}
_MANIFEST = [{'Config': 'config.json', 'RepoTags': [IMAGE], 'Layers': ['layer.tar']}]


def import_image(machine: Machine) -> None:
    """Give the image to a node's containerd. A pod needs ``imagePullPolicy: Never`` to use it."""
    machine.run(['sh', '-ec', _BUILD, 'sh', json.dumps(_CONFIG), json.dumps(_MANIFEST)])
