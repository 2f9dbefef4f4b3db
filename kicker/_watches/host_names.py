"""Checks on host names, which a definition and a probe share."""

from __future__ import annotations

import re


def is_address(name: str) -> bool:
    import ipaddress

    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def is_server_name(name: str) -> bool:
    """Whether TLS can ask for it: a host name or an IP address, with no port or brackets."""
    if not re.fullmatch(r'(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?', name):
        return is_address(name)
    try:
        return len(name if name.isascii() else name.encode('idna')) <= 253
    except UnicodeError:
        return False
