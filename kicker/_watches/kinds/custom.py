"""Watch with a charm's own probe."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..._reading import MAX_DATA_BYTES, Reading, from_json
from ..base import Watch
from ..probe import Host, Probe, ProbeError

if TYPE_CHECKING:
    from ..attempt import Attempt

_CHILD = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), 'child.py')


class Custom(Watch):
    """Ready when a function of the charm's says so, by returning a `Reading` or a bool.

    Each probe runs it in a new process. If it raises, crashes or hangs, the watch is ``unknown``.

    Args:
        function: ``module:function``, from the charm's ``src/``, ``lib/`` or dependencies.
        options: Keyword arguments for the function. They must be JSON, and may be secret.
    """

    _kind = 'custom'
    _runs_code = True
    _needs_charm_code = True
    function: str
    options: Mapping[str, Any]

    def __init__(
        self,
        function: str,
        /,
        *,
        period: float = 10.0,
        timeout: float = 5.0,
        threshold: int = 1,
        jitter: float = 0.0,
        **options: Any,
    ) -> None:
        if not isinstance(function, str):
            raise self._mistyped('function', "a string like 'probes:check'", function)
        module, _, name = function.partition(':')
        if module.removesuffix('.py') in ('charm', 'src.charm', 'src/charm', '__main__'):
            raise self._invalid(
                'a probe cannot live in charm.py, which loads ops and the whole charm: '
                f"move it to src/probes.py and say 'probes:{name or 'check'}'"
            )
        if module.endswith('.py') or not all(p.isidentifier() for p in (*module.split('.'), name)):
            raise self._invalid(
                f"{function!r} is not module:function: for src/probes.py say 'probes:check'"
            )
        try:
            options = json.loads(json.dumps(options, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise self._invalid(f'its options must be JSON: {error}', type(error)) from None
        self._set(function=function, options=options)
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=jitter)

    @classmethod
    def _from_options(cls, options: dict[str, Any]) -> Watch:
        if unknown := options.keys() - {
            'function',
            'options',
            *(cls.__init__.__kwdefaults__ or ()),
        }:
            raise TypeError(f'unexpected keys {sorted(unknown)}')
        return cls(options.pop('function', None), **options.pop('options', {}), **options)

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        hidden = dict.fromkeys(shown.pop('options'), '***')
        return shown | hidden | {'function': self.function}

    def _probe(self, host: Host) -> Probe:
        return _CustomProbe(self, host)


class _CustomProbe(Probe):
    def __init__(self, watch: Custom, host: Host) -> None:
        super().__init__(host, watch.function)
        self._watch = watch

    def read(self, attempt: Attempt) -> Reading:
        from ..sources import memory, process

        request = {
            'path': [os.path.abspath(folder) for folder in sys.path],
            'function': self._watch.function,
            'options': self._watch.options,
        }
        # Options may be secret, so they go neither in argv nor on a disk.
        with memory.open_file('kicker-probe') as stdin:
            stdin.write(json.dumps(request).encode())
            stdin.seek(0)
            argv = [sys.executable, '-I', '-S', _CHILD]
            code, output = process.run(argv, attempt, stdin=stdin, limit=2 * MAX_DATA_BYTES)
        try:
            return from_json(json.loads(output))
        except ValueError:
            raise ProbeError(f'{self.subject} {process.ending(code)}') from None

    def timed_out(self, timeout: float) -> Reading:
        return Reading('unknown', f'{self.subject} did not finish within {timeout:g} s')
