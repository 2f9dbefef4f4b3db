"""This machine and its k8s snap: snapd, k8sd, the services and the files."""
