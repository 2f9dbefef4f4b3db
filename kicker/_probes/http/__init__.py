"""The `HTTP` watch's probe, and the client that it shares with snapd and Kubernetes."""
