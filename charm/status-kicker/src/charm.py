#!/usr/bin/env python3
"""The entry point of the status-kicker charm."""

import ops
from status_kicker import StatusKicker

if __name__ == '__main__':
    ops.main(StatusKicker)
