"""Watch with a charm's own probe."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..._secrets import MASK
from ..base import Seconds, Watch, options
from ..program import ProgramWatch


class Custom(ProgramWatch):
    """Ready when a function of the charm's says so, by returning a `Reading` or a bool.

    ::

        kicker.Custom('probes:has_room', path='/var/lib', gib=5, stable=10)

    Each probe runs it in a new process. If it hangs, the watch is ``not-ready``. If it raises or
    crashes, the watch is ``unknown``, and ``kicker status`` shows any traceback.

    Args:
        function: ``module:function``, from the charm's ``src/``, ``lib/`` or dependencies.
        options: Keyword arguments for the function. They must be JSON, and may be secret.
            Every keyword that is not an option of `Watch` is one.
    """

    _kind = 'custom'
    _options = options(function='text')
    _program = ('function', 'options')
    _needs_charm_code = True

    def __init__(
        self,
        function: str,
        /,
        *,
        period: Seconds = 10.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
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
        self.function = function
        self.options = self._arguments(options)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    @classmethod
    def _from_options(cls, options: dict[str, Any]) -> Watch:
        if unknown := options.keys() - {'options', *cls._options}:
            raise TypeError(f'unexpected keys {sorted(unknown)}')
        arguments = options.pop('options', {})
        watch = cls(options.pop('function', None), **options)
        # Not as keywords: in a spec or a watch file, an argument may be named like an option.
        vars(watch)['options'] = watch._arguments(arguments)
        return watch

    def _arguments(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        try:
            return json.loads(json.dumps({**options}, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise self._invalid(f'its options must be JSON: {error}', type(error)) from None

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        del shown['options']
        return shown | {name: MASK for name in self.options if name not in shown}
