"""Where one Juju unit's service keeps its things."""

from __future__ import annotations

import re
from pathlib import Path

APPLICATION_PATTERN = r'[a-z][a-z0-9]*(-[a-z0-9]+)*'
_UNIT = re.compile(rf'{APPLICATION_PATTERN}/[0-9]+')


class Paths:
    """The files of one unit, under `root`."""

    def __init__(self, unit: str, root: Path = Path('/')) -> None:
        if not _UNIT.fullmatch(unit):
            raise ValueError(f'cannot use {unit!r} as a unit name: expected one like "app/0"')
        self.unit = unit
        self.root = root
        self.slug = unit.replace('/', '-')
        self.service = f'kicker-{self.slug}.service'
        self.programs_service = f'kicker-{self.slug}-programs.service'
        self.state_folder = root / f'var/lib/kicker/{self.slug}'
        self.run_folder = root / f'run/kicker/{self.slug}'

    @classmethod
    def installed(cls, root: Path = Path('/')) -> list[Paths]:
        """Return the units of this machine that have a service."""
        units = ('/'.join(path.name.rsplit('-', 1)) for path in root.glob('var/lib/kicker/*'))
        return [cls(unit, root) for unit in sorted(units) if _UNIT.fullmatch(unit)]

    @property
    def unit_file(self) -> Path:
        return self.root / f'etc/systemd/system/{self.service}'

    @property
    def programs_unit_file(self) -> Path:
        """Only a unit with a `Command` or `Custom` watch has one."""
        return self.root / f'etc/systemd/system/{self.programs_service}'

    @property
    def programs_socket(self) -> Path:
        return self.root / f'run/kicker/{self.slug}-programs/socket'

    @property
    def permits(self) -> Path:
        return self.state_folder / 'permits'

    @property
    def boot_link(self) -> Path:
        """What `systemctl enable` makes."""
        return self.root / f'etc/systemd/system/multi-user.target.wants/{self.service}'

    @property
    def command(self) -> Path:
        """Shared by the units of a machine."""
        return self.root / 'usr/local/bin/kicker'

    @property
    def code(self) -> Path:
        """A link to the daemon's current copy of the code, which lies beside it."""
        return self.state_folder / 'code/current'

    @property
    def receipt(self) -> Path:
        return self.state_folder / 'installed.json'

    @property
    def settings(self) -> Path:
        """The only file that holds the watches' credentials."""
        return self.state_folder / 'settings.json'

    @property
    def state(self) -> Path:
        return self.state_folder / 'state.json'

    @property
    def stale_flag(self) -> Path:
        """Exists while the unit's status is to say that it may be stale, or may still say so."""
        return self.state_folder / 'stale'

    @property
    def inbox(self) -> Path:
        return self.state_folder / 'inbox'

    @property
    def socket(self) -> Path:
        return self.run_folder / 'control.socket'

    @property
    def notice_socket(self) -> Path:
        """The only file that users other than root can reach."""
        return self.run_folder / 'notices.socket'

    @property
    def hook_lock(self) -> Path:
        """Locked during a real hook or an action, and in a kick until its `update_status`."""
        return self.run_folder / 'hook.lock'

    @property
    def last_report(self) -> Path:
        return self.run_folder / 'report.json'
