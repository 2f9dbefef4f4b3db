"""Finds the certificates that a client would rely on, by names and dates. There is no I/O."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Sequence

from .x509 import Facts

Chain = tuple[Facts, ...]


def needed(
    found: Sequence[Facts], trusted: Sequence[Facts], now: float, *, leaf: Facts | None = None
) -> list[Facts]:
    """Return the best chain of each leaf. In a bundle without one, that of each authority."""
    issued = _issued(found, trusted)
    chains = _best_chains(found, trusted, issued, now)
    ends = [leaf] if leaf else [each for each in found if not issued[each]]
    leaves = [leaf] if leaf else [each for each in ends if not each.is_authority]
    if not ends or not all(each in chains for each in ends):  # They sign each other in a circle.
        return list(found)
    if leaves:
        return [link for each in leaves for link in chains[each]]
    # An authority that was renewed or cross-signed is there several times, under one name.
    ranked = sorted(chains.values(), key=lambda c: (min(_fitness(each, now) for each in c), c))
    best = {chain[0].own.name: chain for chain in ranked if chain[0] in found}
    return [link for each in ends for link in best[each.own.name]]


def _issued(found: Sequence[Facts], trusted: Sequence[Facts]) -> dict[Facts, list[Facts]]:
    """Return what each one may have signed."""
    by_issuer = collections.defaultdict[str, list[Facts]](list)
    for each in found:
        if not each.is_self_signed:
            by_issuer[each.issuer.name].append(each)
    return {
        parent: [each for each in by_issuer[parent.own.name] if parent.own.fits(each.issuer)]
        for parent in (*found, *trusted)
    }


def _best_chains(
    found: Sequence[Facts], trusted: Sequence[Facts], issued: dict[Facts, list[Facts]], now: float
) -> dict[Facts, Chain]:
    """Return for each one the chain whose worst link is best, working down from the tops."""
    has_issuer = {child for parent in found for child in issued[parent]}
    ahead: list[tuple[tuple[int, float], Chain]] = []

    def offer(certificate: Facts, above: Chain, cost: tuple[int, float]) -> None:
        valid, end = _fitness(certificate, now)
        heapq.heappush(ahead, (max(cost, (-valid, -end)), (certificate, *above)))

    for top in (*trusted, *(each for each in found if each not in has_issuer)):
        offer(top, (), (-2, 0.0))
    chains: dict[Facts, Chain] = {}
    while ahead:
        cost, chain = heapq.heappop(ahead)
        if chains.setdefault(chain[0], chain) is chain:
            for child in issued[chain[0]]:
                if child not in chains:
                    offer(child, chain, cost)
    return chains


def _fitness(certificate: Facts, now: float) -> tuple[bool, float]:
    end = certificate.not_after.timestamp()
    return certificate.not_before.timestamp() <= now < end, end
