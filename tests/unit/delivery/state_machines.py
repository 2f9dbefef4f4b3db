"""Runs a Hypothesis state machine in the same way each time."""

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
