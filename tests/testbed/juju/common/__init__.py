"""What the controller and the machine agent share. It is copied to each machine with the agent."""

VERSION = '3.6.26'
"""Where Juju 3.6 and 4.0 differ, the stand-in follows this one."""


class JujuError(Exception):
    """A failure that the user sees as `ERROR <text>`."""

    exit_code = 1


class UsageError(JujuError):
    """A bad flag or argument, or something that the stand-in does not implement."""

    exit_code = 2
