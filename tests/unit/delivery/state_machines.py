"""Runs a Hypothesis state machine with a fixed seed.

The steps still vary between runs, since Hypothesis also draws constants from the modules that have
been imported. So a test must hold for any seed.
"""

import hypothesis
from hypothesis.stateful import run_state_machine_as_test


def simulate(machine, *, examples, steps=40):
    settings = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(machine, settings=settings)
