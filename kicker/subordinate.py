"""What it takes to write a subordinate charm like ``status-kicker``.

::

    class Watcher(ops.CharmBase):
        def __init__(self, framework: ops.Framework) -> None:
            super().__init__(framework)
            self.kicker = PrincipalKicker(self, lambda: parse_watches(str(self.config['watches'])))
"""

from ._charm.principal import PrincipalKicker
from ._names import MAX_PER_UNIT as MAX_WATCHES
from ._names import MODES, Mode
from ._text import one_line
from ._watches.durations import parse_duration
from ._watchfile.document import WatchTextError
from ._watchfile.parser import parse_watches

__all__ = [
    'MAX_WATCHES',
    'MODES',
    'Mode',
    'PrincipalKicker',
    'WatchTextError',
    'one_line',
    'parse_duration',
    'parse_watches',
]
