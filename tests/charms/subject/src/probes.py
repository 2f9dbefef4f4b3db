"""Probes for `kicker.Custom`."""

import os

import kicker


def exists(path: str) -> bool:
    return os.path.exists(path)


def sized(size: int) -> kicker.Reading:
    return kicker.Reading('ready', data={'padding': 'x' * size})
