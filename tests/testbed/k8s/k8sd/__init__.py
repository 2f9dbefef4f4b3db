"""Stand-ins for k8sd and the workers' API proxy. They run inside the test snap.

The real k8sd shares its database among control planes with dqlite. Here:

- What never changes after bootstrap (the configuration and the authorities' keys) is copied to
  each control plane as it joins.
- Members and join tokens live in the cluster's etcd, under ``/k8sd/``. The real calls that use
  them consult Kubernetes first, so they need etcd too.
- Each control plane mirrors the members in its truststore. The database counts as having quorum
  while most of those members' k8sd answer, whatever the state of etcd. Every member is a voter.

Left out: changing the configuration, certificate refresh, external datastores, every feature but
network and DNS, the periodic check of services' arguments, every upgrade strategy but in-place,
and the annotation that turns the tracking of upgrades off.
"""
