"""What the controller and the machine agent share. It is copied to each machine with the agent."""

VERSIONS = ('3.6.26', '4.0.14', '4.0.15')
"""A model follows the first, unless its `agent-version` names another."""


class JujuError(Exception):
    """A failure that the user sees as `ERROR <text>`."""

    exit_code = 1


class UsageError(JujuError):
    """A bad flag or argument, or something that the stand-in does not implement."""

    exit_code = 2
