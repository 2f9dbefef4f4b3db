"""Watch the addresses of a network interface."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from ..base import Seconds, Watch, options

# The kernel's rules, with the length that an alternative name may have.
_NAME = r'(?!\.\.?$)[^\s/:*?]{1,127}'
_IPV4_ADDRESS = r'\d+(\.\d+){3}'


class Address(Watch):
    """Ready when a network interface is up and has an IP address. It sends no packet.

    ::

        kicker.Address()  # data: {'interface': 'eth0', 'addresses': ['10.0.0.5', 'fd00::5']}

    Link-local, temporary, tentative and deprecated addresses do not count.

    Args:
        interface: Its name. By default it is the one that has the default route, at any time.
    """

    _kind = 'address'
    _options = options(interface='text')
    _openings = ('netlink',)

    def __init__(
        self,
        interface: str | None = None,
        *,
        period: Seconds = 60.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if interface is not None and (
            not re.fullmatch(_NAME, self._text('interface', interface))
            or re.fullmatch(_IPV4_ADDRESS, interface)
            or not interface.isprintable()
        ):
            raise self._invalid(f'{interface!r} is not the name of an interface, like eth0')
        self.interface = interface
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return super()._defaults() | {'interface': None}
