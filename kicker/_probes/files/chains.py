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
    everything = list(dict.fromkeys((*found, *trusted)))
    issued = _issued(everything)
    anchors = _tops(trusted, issued)
    chains = _best_chains([*anchors, *_tops(everything, issued)], issued, now)
    ends = [leaf] if leaf else [each for each in found if not issued[each]]
    leaves = [leaf] if leaf else [each for each in ends if not each.is_authority]
    if not ends or not all(each in chains for each in ends):  # They sign each other in a circle.
        return list(found)
    if leaves:
        # A way to an authority that the client trusts is the only kind that it would take.
        chains |= _best_chains(anchors, issued, now)
        return [link for each in leaves for link in chains[each]]
    # An authority that was renewed or cross-signed is there several times, under one name.
    ranked = sorted(chains.values(), key=lambda c: (min(_fitness(each, now) for each in c), c))
    best = {chain[0].own.name: chain for chain in ranked if chain[0] in found}
    return [link for each in ends for link in best[each.own.name]]


def is_superseded(leaf: Facts, on_disk: Sequence[Facts]) -> bool:
    """Whether a server that loaded this file would send another. It takes the first that suits."""

    def suits(other: Facts) -> bool:
        names, other_names = (set(each.host_names or [each.own.name]) for each in (leaf, other))
        is_alike = (other.algorithm, other.is_authority) == (leaf.algorithm, leaf.is_authority)
        return is_alike and not names.isdisjoint(other_names)

    return next(filter(suits, on_disk), None) != leaf


def lacks_intermediate(
    served: Sequence[Facts], on_disk: Sequence[Facts], trusted: Sequence[Facts]
) -> bool:
    """Whether the file has one that the chain stops short of, or a renewal of one in it.

    No more is asked, since a server may leave out the root, or find its own way up.
    """
    roots = [each for each in (*on_disk, *trusted) if each.is_self_signed]
    loose_ends = [s for s in served if not any(p.may_have_signed(s) for p in (*served, *roots))]
    unknown = [each for each in served if each not in on_disk]

    def renews(new: Facts, old: Facts) -> bool:
        is_namesake = (new.own.name, new.issuer.name) == (old.own.name, old.issuer.name)
        return is_namesake and new.not_after > old.not_after

    return any(
        any(map(each.may_have_signed, loose_ends)) or any(renews(each, old) for old in unknown)
        for each in on_disk
        if each not in served and not each.is_self_signed
    )


def _issued(certificates: Sequence[Facts]) -> dict[Facts, list[Facts]]:
    """Return what each one may have signed."""
    by_issuer = collections.defaultdict[str, list[Facts]](list)
    for each in certificates:
        if not each.is_self_signed:
            by_issuer[each.issuer.name].append(each)
    return {
        parent: list(filter(parent.may_have_signed, by_issuer[parent.own.name]))
        for parent in certificates
    }


def _tops(among: Sequence[Facts], issued: dict[Facts, list[Facts]]) -> list[Facts]:
    has_issuer = {child for parent in among for child in issued[parent]}
    return [each for each in among if each not in has_issuer]


def _best_chains(
    tops: Sequence[Facts], issued: dict[Facts, list[Facts]], now: float
) -> dict[Facts, Chain]:
    """Return for each one the chain whose worst link is best, working down from the tops."""
    ahead: list[tuple[tuple[int, float], Chain]] = []

    def offer(certificate: Facts, above: Chain, cost: tuple[int, float]) -> None:
        valid, end = _fitness(certificate, now)
        heapq.heappush(ahead, (max(cost, (-valid, -end)), (certificate, *above)))

    for top in tops:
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
