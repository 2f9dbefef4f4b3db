"""Notices from users other than root: who may send which, and how often."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from .._json import Json
from .._names import LimitError
from .._protocol import notices
from .._protocol.messages import UserNoticeAnswer
from .ledger import Ledger

# For each user. Each notice is written to disk before it is answered.
BURST = 50
PER_SECOND = 5.0

_REMEMBERED_IDS = 128  # More than a user can send while a sender tries again.
_MAX_ID_LENGTH = 64


class UserNotices:
    def __init__(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        self._ledger = ledger
        self._clock = clock
        self._rested_at = collections.defaultdict[str, float](lambda: -math.inf)
        # By user and then by id, the generation whose acknowledgement delivers that notice.
        self._taken = collections.defaultdict[str, dict[str, int]](dict)
        self.senders: Mapping[str, Sequence[str]] = {}
        """The users that each Kicker takes notices from."""

    def take(self, user: str, request: Json) -> UserNoticeAnswer:
        """Record a notice. One with an id that is known is only asked about."""
        try:
            key, data, identifier = _parse(request)
            if identifier not in self._taken[user]:
                if user not in self.senders.get(notices.route(key, self.senders)[0], ()):
                    return {'forbidden': f'the charm does not take the notice {key} from {user}'}
                if (delay := self._delay(user)) > 0:
                    return {'retry_after': delay}
                self._ledger.notify(notices.name_of(key, user), data)
        except ValueError as error:
            return {'forbidden': str(error)}
        except LimitError as error:
            return {'refused': str(error)}
        generation = self._remember(user, identifier)
        return {'handled': self._ledger.acknowledged_for_users >= generation}

    def ids(self) -> list[str]:
        """Return each user's latest ids, oldest first, as the user, a space and the id."""
        return [f'{user} {each}' for user, taken in self._taken.items() for each in taken]

    def restore_ids(self, ids: Iterable[str]) -> None:
        """Call this once the ledger has the stored notices."""
        for user, _, identifier in (each.partition(' ') for each in ids):
            self._taken[user][identifier] = self._ledger.generation

    def _delay(self, user: str) -> float:
        """Use up one of the user's tokens, or return how long it is until there is one."""
        now = self._clock()
        rested_at = max(self._rested_at[user], now) + 1 / PER_SECOND
        if (delay := round(rested_at - now - BURST / PER_SECOND, 3)) <= 0:
            self._rested_at[user] = rested_at
        return delay

    def _remember(self, user: str, identifier: str) -> int:
        taken = self._taken[user]
        generation = taken.pop(identifier, self._ledger.generation)
        if identifier:
            taken[identifier] = generation  # Last, so that one who waits is not forgotten.
        if len(taken) > _REMEMBERED_IDS:
            del taken[next(iter(taken))]
        return generation


def _parse(request: Json) -> tuple[str, Mapping[str, str], str]:
    fields = request if isinstance(request, dict) else {}
    key, data, identifier = fields.get('key'), fields.get('data', {}), fields.get('id', '')
    if fields.get('do') != 'notify' or not isinstance(key, str) or not isinstance(data, dict):
        raise ValueError(
            'cannot use the request: expected {"do": "notify", "key": …, "data": {…}}'
        )
    if not isinstance(identifier, str) or len(identifier) > _MAX_ID_LENGTH:
        raise ValueError(f'cannot use the id: expected up to {_MAX_ID_LENGTH} characters')
    return key, notices.operation(key, data)['data'], identifier
