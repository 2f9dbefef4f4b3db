"""Learns the machine's lasting addresses, and tells which have been dropped. No I/O."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable
from ipaddress import ip_address

from .services import LASTING

# The links of containers, pods, virtual machines and Kubernetes services.
_PASSING_LINK = re.compile(
    r'veth|cali|cilium|lxc|lxd|incus|docker|br-[0-9a-f]{12}$|cni|podman|flannel|kube-|nodelocaldns'
    r'|vxlan\.calico|tunl|virbr|vnet|tap'
)
_MAX_ADDRESSES = 64
# A network that is configured anew drops its addresses for a moment.
CONFIRM = 1.0


class Addresses:
    def __init__(self, booted: float) -> None:
        self._booted = booted
        self._is_lost: dict[str, bool] = {}  # Those that have lasted, oldest first.
        self._present: dict[str, float] = {}  # With when each came.
        self._missing: dict[str, float] = {}  # With when each will be lost.
        self.due = math.inf
        """When `advance` has something to do."""

    def saved(self) -> dict[str, bool]:
        return dict(self._is_lost)

    def restore(self, saved: dict[str, bool]) -> None:
        self._is_lost = {address: bool(is_lost) for address, is_lost in saved.items()}

    def take(self, assigned: Iterable[tuple[str, str]], now: float) -> None:
        """Take each link's name and address."""
        kept = (address for link, address in assigned if not _PASSING_LINK.match(link))
        self._present = {each: self._present.get(each, now) for each in kept}
        lost_at = max(now + CONFIRM, self._booted + LASTING)
        missing = self._is_lost.keys() - self._present.keys()
        self._missing = {each: self._missing.get(each, lost_at) for each in missing}
        self.advance(now)

    def advance(self, now: float) -> None:
        times: list[float] = []
        for address, came in self._present.items():
            if address in self._is_lost or (now >= came + LASTING and self._make_room()):
                self._is_lost[address] = False
            else:
                times.append(came + LASTING)
        for address, lost_at in self._missing.items():
            self._is_lost[address] |= now >= lost_at
            times.append(lost_at)
        self.due = min((each for each in times if each > now), default=math.inf)

    def lost(self) -> list[str]:
        return sorted(address for address, is_lost in self._is_lost.items() if is_lost)

    def forget(self, name: str) -> bool:
        with contextlib.suppress(ValueError):
            name = str(ip_address(name))
        if self._missing.pop(name, None) is None:
            return False
        del self._is_lost[name]
        return True

    def _make_room(self) -> bool:
        if len(self._is_lost) < _MAX_ADDRESSES:
            return True
        return any(self.forget(each) for each in self.lost())
