"""A stand-in for the `time` module, which `sleep` advances without waiting."""

import time
from unittest import mock

from cluster_kicker import control_plane
from cluster_kicker.kube import drain
from cluster_kicker.membership import roster
from cluster_kicker.upgrades import upgrade, worker


class Clock:
    def __init__(self):
        self.elapsed = 0.0

    def sleep(self, seconds):
        self.elapsed += seconds

    def monotonic(self):
        return self.elapsed

    def time(self):
        return time.time() + self.elapsed

    def patches(self):
        modules = (control_plane, drain, roster, upgrade, worker)
        return [mock.patch.object(module, 'time', self) for module in modules]
