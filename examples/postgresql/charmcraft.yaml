name: postgresql
type: charm
summary: A PostgreSQL primary and its replicas, whose endpoint follows a promotion.
description: |
  An example of charm-kicker: a transition, a notice from the postgres user, and watches on a disk
  and a certificate. To fail over, stop the primary if it still runs, and then run
  `sudo -u postgres psql -c 'SELECT pg_promote()'` on a replica.

  It makes no accounts for clients, and serves with Debian's self-signed certificate. A replica
  replaces any data that PostgreSQL already has on its machine.

platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:

peers:
  cluster:
    interface: example_postgresql_peers

provides:
  database:
    interface: example_endpoint

parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]
    build-environment:
      - UV_COMPILE_BYTECODE: "0"  # Juju drops file times, so Python would not trust the result.
    # Your own charm has a pyproject.toml and a uv.lock, and needs no override. This one makes
    # them here, from a clone of the library in ./charm-kicker.
    override-build: |
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace \
        --constraints ./charm-kicker/requirements/charm.txt ./charm-kicker
      craftctl default
