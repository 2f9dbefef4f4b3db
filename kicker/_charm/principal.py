"""For a subordinate charm whose watches wake its principal and not itself."""

from __future__ import annotations

import logging
import re
import subprocess
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import ops

from .. import _reading
from .._names import MODES, Mode
from .._paths import APPLICATION_PATTERN, Paths
from .._protocol.settings import DEFAULT_HANDLER_TIMEOUT
from .._reading import UNREAD, Reading
from .._text import one_line
from .backend import UnavailableError
from .definitions import Watches
from .kicker import SHORTEST_PERIOD, Duration, Kicker, to_seconds

if TYPE_CHECKING:
    from .._protocol.messages import PrincipalField, PrincipalOptions

logger = logging.getLogger(__name__)

T = TypeVar('T')


class PrincipalKicker:
    """Runs the principal's ``update-status`` hook when a watch changes.

    Create it in the subordinate's ``__init__``, in every dispatch::

        self.kicker = PrincipalKicker(self, {'db': kicker.Service('postgresql.service')})

    It takes the place of the :class:`Kicker` without a key. A ``Kicker`` with a key may stand
    beside it, and wakes the subordinate as usual.

    Args:
        charm: The subordinate charm.
        watches: What to watch, as for :class:`Kicker`.
        mode: With ``kick``, the hook is ended before it starts or stops a service. With
            ``repair`` it may do so, and with ``report`` it is never run.
        recheck: Whether to repeat the hook, with a growing gap, while the principal is not active.
        every: Seconds between hooks that run even though nothing changed; at least 1. The first
            comes at a random time within that, so that units do not tick together.
        hook_timeout: Seconds after which the hook is ended, its writes dropped, and tried again.
        readiness: Whether to keep :attr:`readiness` and :attr:`verdict`, each change of which
            kicks the subordinate.
        also: More applications whose units on this machine are kicked as the principal is.
        active_message: With ``readiness``, lets the daemon set the subordinate's status before
            it kicks the principal: blocked at a fault, and active with this message at its end.

    All but ``readiness`` may be callables, which are called after the handlers. One that fails is
    logged, and counts as not set.
    """

    def __init__(
        self,
        charm: ops.CharmBase,
        watches: Watches = None,
        *,
        mode: Mode | Callable[[], Mode] = 'kick',
        recheck: bool | Callable[[], bool] = False,
        every: Duration | Callable[[], Duration | None] | None = None,
        hook_timeout: Duration | Callable[[], Duration] = DEFAULT_HANDLER_TIMEOUT,
        readiness: bool = False,
        also: Iterable[str] | Callable[[], Iterable[str]] = (),
        active_message: str | Callable[[], str | None] | None = None,
    ) -> None:
        if active_message is not None and not readiness:
            raise ValueError('cannot use active_message without readiness=True')
        self._also = also if callable(also) else _applications(also)
        self._active_message = active_message
        if not callable(mode):
            _mode(mode)
        if not callable(every):
            _period(every)
        if not callable(hook_timeout):
            _timeout(hook_timeout)
        self._recheck, self._every, self._hook_timeout = recheck, every, hook_timeout
        self._mode, self._has_readiness = mode, readiness
        self._coordinator = Kicker(charm, watches)._coordinator
        if self.principal:
            self._coordinator.principal = self._options

    @property
    def principal(self) -> str:
        """The principal unit's name, such as ``postgresql/0``; empty outside Juju."""
        return self._coordinator.backend.principal_unit

    @property
    def health(self) -> Reading:
        """As :attr:`Kicker.health`, for the daemon and the kicks of the subordinate itself."""
        return self._coordinator.health()

    @property
    def delivery(self) -> Reading:
        """Whether kicks reach the principal. A change of it kicks the subordinate.

        It is ``unknown`` until the first kick has ended. When it is not ready, ``data['cause']``
        is ``held``, ``no-hook``, ``handler-failing`` or ``no-client``. If the last hook was
        ended by the guard, it is ready, and ``data['refused']`` is such as ``restart nginx``
        until the principal runs anything else. ``data['also']`` maps each other unit that is
        kicked to why that fails, or to an empty text.
        """
        return self._reading('delivery', Reading('unknown', 'none sent yet'))

    @property
    def readiness(self) -> Reading:
        """Ready if every watch was, a second after a change; or up to ten, if there are many.

        The reason names the watches that were not, with the cause of the first. The data's
        ``not-ready`` lists them, and ``backed-off`` the services that kicks kept restarting, while
        kicks wait for that reason. It is ``unknown``, with no data, until the first kick's end.
        """
        if not self._has_readiness:
            raise RuntimeError('cannot give the readiness: pass readiness=True to PrincipalKicker')
        return self._reading('readiness', UNREAD)

    @property
    def verdict(self) -> Reading:
        """Not ready while the workload has a fault, which the reason names.

        Unlike :attr:`readiness`, it stays ready through a restart or an upgrade, and for what a
        charm has stopped, which its reason then names. It is ``unknown`` while a watch cannot
        tell, or the workload is still coming up. For a fault, ``data['hint']`` says what to
        forget, and ``data['principal-active']`` that the principal's status is still active.
        """
        if not self._has_readiness:
            raise RuntimeError('cannot give the verdict: pass readiness=True to PrincipalKicker')
        return self._reading('verdict', UNREAD)

    def run_command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run the ``kicker`` command for this unit, as an action might: ``run_command('kick')``.

        Its output is captured, and an exit status other than 0 raises nothing. It starts a real
        process even under ``ops.testing``, so patch it there.
        """
        self._coordinator.snapshot()  # This repairs a daemon that is not there.
        unit = self._coordinator.model.unit.name
        argv = ['sh', Paths(unit).code / 'kicker-command', '--unit', unit, *arguments]
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        self._coordinator.forget_readings()  # After a pause, say, the health is another.
        return done

    def _reading(self, field: PrincipalField, until_known: Reading) -> Reading:
        if isinstance(snapshot := self._coordinator.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        fields = snapshot.get('principal', {}).get(field)
        return _reading.from_json(fields) if fields else until_known

    def _options(self) -> PrincipalOptions:
        options: PrincipalOptions = {
            'unit': self.principal,
            'recheck': bool(_resolve('recheck', self._recheck, bool)),
            'every': _resolve('every', self._every, _period),
        }
        if (mode := _resolve('mode', self._mode, _mode)) not in (None, 'kick'):
            options['mode'] = mode
        timeout = _resolve('hook_timeout', self._hook_timeout, _timeout)
        if timeout and timeout != DEFAULT_HANDLER_TIMEOUT:
            options['handler_timeout'] = timeout
        if self._has_readiness:
            options['readiness'] = True
        if also := _resolve('also', self._also, _applications):
            options['also'] = [name for name in also if name not in self._own_applications()]
        if (message := _resolve('active_message', self._active_message, _message)) is not None:
            options['active_message'] = message
        return options

    def _own_applications(self) -> tuple[str, str]:
        """The principal is kicked already, and the subordinate must not kick itself."""
        return self.principal.partition('/')[0], self._coordinator.model.app.name


def _resolve(name: str, option: Any, check: Callable[[Any], T]) -> T | None:
    try:
        return check(option() if callable(option) else option)
    except Exception:
        logger.exception('Cannot define %s, so it counts as not set', name)
        return None


def _mode(mode: Mode) -> Mode:
    if mode not in MODES:
        raise ValueError(f'cannot use mode={mode!r}: expected "kick", "repair" or "report"')
    return mode


def _applications(names: Iterable[str]) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f'cannot use also={names!r}: expected a list of applications')
    for name in (names := sorted(set(names))):
        if not re.fullmatch(APPLICATION_PATTERN, name):
            raise ValueError(f"cannot use {name!r} in also: it is not an application's name")
    return names


def _message(text: str | None) -> str | None:
    return None if text is None else one_line(text)


def _period(every: Duration | None) -> float | None:
    return None if every is None else to_seconds('every', every, at_least=SHORTEST_PERIOD)


def _timeout(timeout: Duration) -> float:
    return to_seconds('hook_timeout', timeout, at_least=1.0)
