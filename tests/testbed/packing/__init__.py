"""Packing this tree's charms with the real charmcraft."""

from tests.testbed.packing._pack import (
    FOR_UBUNTU,
    analyse,
    pack,
    pack_for_ubuntu,
    pack_from_history,
    shipped_charm_variables,
    shipped_charms,
)

__all__ = [
    'FOR_UBUNTU',
    'analyse',
    'pack',
    'pack_for_ubuntu',
    'pack_from_history',
    'shipped_charm_variables',
    'shipped_charms',
]
