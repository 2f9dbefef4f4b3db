"""Changes made through the Kubernetes API: a client, and draining a Node."""
