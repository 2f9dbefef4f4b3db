"""The choice of a primary, simulated with late and stale data."""

import datetime

import pytest
from cluster_kicker.primary import RANK_DELAY, SETTLE, Claim, View, best, decide
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kicker import Reading

UNITS = ['cp/0', 'cp/1', 'cp/2', 'cp/9', 'cp/10']
START = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)
# For how long after a cut /readyz may go on passing.
STALE_READYZ = datetime.timedelta(seconds=3)


class World:
    """Each unit is 'up', 'api down', 'cut off' (but in touch with Juju) or 'dead'.

    A broken link is one between two units that both reach the rest.
    """

    def __init__(self, size):
        self.units = UNITS[:size]
        self.now = START
        self.condition = dict.fromkeys(self.units, 'up')
        self.cut_at, self.broken_links = {}, set()
        first = Claim(1, 'cp/0', 'cp/0')
        self.published = {unit: [(first, False)] for unit in self.units}
        self.reached = dict.fromkeys(self.units, first)
        self.heard = {(a, b): 0 for a in self.units for b in self.units}
        self.readings = dict.fromkeys(self.heard, Reading('ready', since=START))

    def has_quorum(self):
        voting = [c for c in self.condition.values() if c in ('up', 'api down')]
        return 2 * len(voting) > len(self.units)

    def answers(self, asker, unit):
        if self.condition[asker] == 'cut off':
            return asker == unit and self.now - self.cut_at[unit] < STALE_READYZ
        if {asker, unit} in self.broken_links:
            return False
        return self.condition[unit] == 'up' and self.has_quorum()

    def become(self, unit, condition):
        if condition == 'cut off' and self.condition[unit] != 'cut off':
            self.cut_at[unit] = self.now
        self.condition[unit] = condition

    def probe(self, asker, unit):
        state = 'ready' if self.answers(asker, unit) else 'not-ready'
        if state != self.readings[asker, unit].state:
            self.readings[asker, unit] = Reading(state, since=self.now)
        return self.readings[asker, unit]

    def glitch(self, asker):
        """Fail one round of the unit's probes of its peers, and dispatch before the next."""
        for unit in self.units:
            if unit != asker and self.readings[asker, unit].ready:
                self.readings[asker, unit] = Reading('not-ready', since=self.now)
        self.now += SETTLE
        self.dispatch(asker)

    def hear(self, listener, speaker):
        """Deliver one more version of a databag, which need not be the latest."""
        latest = len(self.published[speaker]) - 1
        self.heard[listener, speaker] = min(self.heard[listener, speaker] + 1, latest)

    def bags(self, unit):
        """Each peer's claim, and whether it doubts that claim, as far as the unit has heard."""
        return {u: self.published[u][self.heard[unit, u]] for u in self.units if u != unit}

    def view(self, unit):
        return best(claim for claim, _ in [self.published[unit][-1], *self.bags(unit).values()])

    def claims(self):
        return {claim for versions in self.published.values() for claim, _ in versions}

    def dispatch(self, unit, commits=True):
        if self.condition[unit] == 'dead':
            return
        world, current = self, self.view(unit)

        class Probes:
            def last(self, other):
                return world.readings[unit, other]

            def fresh(self, other):
                return world.probe(unit, other)

        if self.readings[unit, current.unit].ready and self.answers(unit, current.unit):
            self.reached[unit] = current
        bags = self.bags(unit)
        view = View(
            unit=unit,
            endpoint=unit,
            claim=current,
            peers=list(bags),
            departed={},
            has_reached_primary=self.reached[unit] == current,
            doubters=[peer for peer, bag in bags.items() if bag == (current, True)],
            now=self.now,
        )
        claim, _, doubts = decide(view, Probes())
        if claim != current:
            assert claim == Claim(current.epoch + 1, unit, unit)
            assert self.answers(unit, unit), 'a unit that does not serve took the primary'
            assert not self.answers(unit, current.unit), 'a primary that answers was replaced'
            if self.condition[unit] == 'cut off':  # Only if the primary had failed beforehand.
                assert self.readings[unit, current.unit].since < self.cut_at[unit]
        if commits and (claim, doubts) != self.published[unit][-1]:
            self.published[unit].append((claim, doubts))

    def run(self, seconds, *, delay):
        """Each second every unit probes and dispatches. A databag takes `delay` to arrive."""
        for second in range(seconds):
            self.now += datetime.timedelta(seconds=1)
            for asker, unit in self.heard:
                self.probe(asker, unit)
                if second % delay == 0:
                    self.heard[asker, unit] = len(self.published[unit]) - 1
            for unit in reversed(self.units):
                self.dispatch(unit)

    def calm(self):
        """Let every probe, databag and dispatch catch up, and return what each live unit shows."""
        for _ in range(3 * len(self.units)):
            self.now += SETTLE
            before = [claims[-1] for claims in self.published.values()]
            for asker, unit in self.heard:
                self.heard[asker, unit] = len(self.published[unit]) - 1
                self.probe(asker, unit)
            self.now += RANK_DELAY * len(self.units)
            for unit in self.units:
                self.dispatch(unit)
            if before == [claims[-1] for claims in self.published.values()]:
                return {self.view(u) for u in self.units if self.condition[u] != 'dead'}
        raise AssertionError('the primary keeps moving')


@st.composite
def histories(draw):
    size = draw(st.sampled_from([2, 3, 3, 5]))
    unit = st.sampled_from(UNITS[:size])
    step = st.one_of(
        st.tuples(st.just('become'), unit, st.sampled_from(['up', 'api down', 'cut off', 'dead'])),
        st.tuples(st.just('probe'), unit, unit),
        st.tuples(st.just('probe all'), unit),
        st.tuples(st.just('hear'), unit, unit),
        st.tuples(st.just('dispatch'), unit, st.booleans()),
        st.tuples(st.just('react'), unit),
        st.tuples(st.just('glitch'), unit),
        st.tuples(st.just('wait'), st.sampled_from([1, 5])),
    )
    return size, draw(st.lists(step, min_size=10, max_size=60))


def play(world, step, *args):
    if step == 'wait':
        world.now += datetime.timedelta(seconds=args[0])
    elif step in ('probe all', 'react'):
        for other in world.units:
            world.probe(args[0], other)
        if step == 'react':
            world.dispatch(args[0])
    else:
        getattr(world, step)(*args)


@given(histories())
@example((3, [('become', 'cp/1', 'cut off'), ('react', 'cp/1')]))
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
def test_all_come_to_agree_on_a_primary_that_serves_and_it_stays(history):
    size, steps = history
    world = World(size)
    for step in steps:
        play(world, *step)

    (agreed,) = world.calm()
    serving = [unit for unit in world.units if world.answers(unit, unit)]
    assert agreed.unit in serving or not serving

    for unit in world.units:
        world.become(unit, 'up')
    for unit in world.units:
        world.dispatch(unit)  # Those who return act first on what they knew when they left.

    assert world.calm() == {agreed}


@pytest.mark.parametrize('size', [3, 5])
def test_the_lowest_survivor_claims_at_once_and_alone_though_databags_are_slow(size):
    world = World(size)
    world.become('cp/0', 'dead')

    world.run(1, delay=5)
    assert world.view('cp/1') == Claim(2, 'cp/1', 'cp/1')

    world.run(60, delay=5)
    assert {claim.unit for claim in world.claims()} == {'cp/0', 'cp/1'}


def test_the_next_survivor_claims_if_the_lowest_does_not():
    world = World(3)
    world.become('cp/0', 'dead')
    play(world, 'react', 'cp/2')
    assert world.view('cp/2').epoch == 1

    world.now += RANK_DELAY
    world.dispatch('cp/2')

    assert world.view('cp/2') == Claim(2, 'cp/2', 'cp/2')


@pytest.mark.parametrize(('size', 'other'), [(2, 'cp/1'), (3, 'cp/1'), (3, 'cp/2'), (5, 'cp/9')])
def test_two_that_cannot_reach_each_other_do_not_trade_it_and_a_real_failure_counts(size, other):
    world = World(size)
    world.broken_links.add(frozenset({'cp/0', other}))

    world.run(120, delay=2)
    assert best(world.claims()) == Claim(2, other, other)

    world.become(other, 'api down' if size == 2 else 'dead')
    world.run(120, delay=2)
    assert best(world.claims()).epoch == 3


def test_of_two_claims_to_one_epoch_the_lower_unit_number_wins():
    claims = [Claim(1, 'cp/0', ''), Claim(2, 'cp/10', ''), Claim(2, 'cp/9', '')]

    assert best(claims) == best(reversed(claims)) == Claim(2, 'cp/9', '')
