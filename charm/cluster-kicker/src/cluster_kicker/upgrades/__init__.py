"""Upgrades of the snap: one node's own, and whose turn it is."""
