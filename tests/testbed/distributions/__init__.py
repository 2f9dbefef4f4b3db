"""MicroK8s and kubeadm on a test machine, with the same real programs as the ``k8s`` snap.

kubeadm is real. The ``microk8s`` snap is a stand-in, with the real one's services and files.
"""
