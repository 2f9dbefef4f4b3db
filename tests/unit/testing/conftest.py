from tests.unit.charm.conftest import stack, start, start_harness

__all__ = ['stack', 'start', 'start_harness']
