"""Metrics, alerts and a dashboard for the Canonical Observability Stack.

It needs the ``metrics`` extra, and a ``cos-agent`` endpoint with the interface ``cos_agent``::

    self.kicker = kicker.Kicker(self, watches)
    kicker.cos.CosAgent(self)
"""

from ._charm.cos import CosAgent, Metrics, MetricsEvents, MetricsRefreshEvent

__all__ = ['CosAgent', 'Metrics', 'MetricsEvents', 'MetricsRefreshEvent']
