#!/usr/bin/env python3
"""Entry point. The charm is in a package, so that Python compiles it once and not on each kick."""

import ops
from cluster_kicker import ClusterKicker

if __name__ == '__main__':
    ops.main(ClusterKicker)
