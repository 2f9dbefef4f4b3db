"""How a node enters and leaves the cluster: bootstrap, join tokens, and removal."""
