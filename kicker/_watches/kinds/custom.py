"""Watch with a charm's own probe."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..._secrets import MASK
from ..base import Seconds, Watch, options

# As keywords of the constructor these belong to the function.
_LATER_OPTIONS = ('stable', 'wake_on')


class Custom(Watch):
    """Ready when a function of the charm's says so, by returning a `Reading` or a bool.

    ::

        kicker.Custom('probes:has_room', path='/var/lib', gib=5)

    Each probe runs it in a new process. If it raises, crashes or hangs, the watch is ``unknown``,
    and ``kicker status`` shows any traceback.

    Args:
        function: ``module:function``, from the charm's ``src/``, ``lib/`` or dependencies.
        options: Keyword arguments for the function. They must be JSON, and may be secret.
            Every keyword but ``period``, ``timeout``, ``threshold`` and ``jitter`` is one, so
            the watch's other options are given with `with_options`.
    """

    _kind = 'custom'
    _options = options(function='text')
    _runs_code = True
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
        self.function = function
        self.options: Mapping[str, Any] = options
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=jitter)

    def with_options(
        self,
        *,
        stable: Seconds | None = None,
        wake_on: Iterable[str | os.PathLike[str]] | None = None,
    ) -> Custom:
        """Return a copy with these options of `Watch`. They do not reach the function.

        ::

            kicker.Custom('probes:replicating', port=5432).with_options(stable=10)
        """
        watch = copy.copy(self)
        if stable is not None:
            vars(watch)['stable'] = self._seconds('stable', stable, 0)
        if wake_on is not None:
            vars(watch)['wake_on'] = self._wake_on(wake_on)
        return watch

    def __repr__(self) -> str:
        later = [f'{name}={value!r}' for name in _LATER_OPTIONS if (value := getattr(self, name))]
        return super().__repr__() + (f'.with_options({", ".join(later)})' if later else '')

    @classmethod
    def _from_options(cls, options: dict[str, Any]) -> Watch:
        if unknown := options.keys() - {'options', *cls._options}:
            raise TypeError(f'unexpected keys {sorted(unknown)}')
        later = {name: options.pop(name) for name in _LATER_OPTIONS if name in options}
        watch = cls(options.pop('function', None), **options.pop('options', {}), **options)
        return watch.with_options(**later)

    def _shown(self) -> dict[str, Any]:
        shown = {k: v for k, v in super()._shown().items() if k not in _LATER_OPTIONS}
        hidden = dict.fromkeys(shown.pop('options'), MASK)
        return shown | hidden | {'function': self.function}
