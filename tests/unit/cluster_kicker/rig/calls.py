"""The record of what a unit did to its machine."""

from cluster_kicker.core.retries import StepError
from cluster_kicker.machine.k8sd import K8sdError

from tests.unit.cluster_kicker.rig.samples import NO_ANSWER


class Calls(list):
    """Each call is a tuple that starts with a verb."""

    def __init__(self, failing):
        """`failing` has the cause of failure for a verb, or for a whole call."""
        self._failing = failing

    def record(self, verb, *args):
        self.append((verb, *args))
        if cause := self._failing.get(verb) or self._failing.get((verb, *args)):
            error = K8sdError(verb, cause, 0 if cause == NO_ANSWER else 500)
            raise StepError(str(error)) if verb in ('install', 'purge') else error
