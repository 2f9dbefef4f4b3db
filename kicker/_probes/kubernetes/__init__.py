"""The API server, its Nodes and pods, and k8sd."""
