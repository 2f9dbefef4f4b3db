"""The choice of a primary, simulated with late and stale data."""

import datetime

import pytest
from cluster_kicker.juju.claims import Claim, best
from cluster_kicker.primary.failover import RANK_DELAY, SETTLE, View, decide
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kicker import Reading

UNITS = ['cp/0', 'cp/1', 'cp/2', 'cp/9', 'cp/10']
START = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)
# For how long after a cut /readyz may go on passing.
STALE_READYZ = datetime.timedelta(seconds=3)


class Simulation:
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
        self.delivered = {(a, b): 0 for a in self.units for b in self.units}
        self.readings = dict.fromkeys(self.delivered, Reading('ready', since=START))

    def has_quorum(self):
        voting = [c for c in self.condition.values() if c in ('up', 'api down')]
        return 2 * len(voting) > len(self.units)

    def answers(self, prober, unit):
        if self.condition[prober] == 'cut off':
            return prober == unit and self.now - self.cut_at[unit] < STALE_READYZ
        if {prober, unit} in self.broken_links:
            return False
        return self.condition[unit] == 'up' and self.has_quorum()

    def set_condition(self, unit, condition):
        if condition == 'cut off' and self.condition[unit] != 'cut off':
            self.cut_at[unit] = self.now
        self.condition[unit] = condition

    def probe(self, prober, unit):
        state = 'ready' if self.answers(prober, unit) else 'not-ready'
        if state != self.readings[prober, unit].state:
            self.readings[prober, unit] = Reading(state, since=self.now)
        return self.readings[prober, unit]

    def glitch(self, prober):
        """Fail one round of the unit's probes of its peers, and dispatch before the next."""
        for unit in self.units:
            if unit != prober and self.readings[prober, unit].ready:
                self.readings[prober, unit] = Reading('not-ready', since=self.now)
        self.now += SETTLE
        self.dispatch(prober)

    def deliver(self, receiver, sender):
        """Deliver one more version of a databag, which need not be the latest."""
        latest = len(self.published[sender]) - 1
        self.delivered[receiver, sender] = min(self.delivered[receiver, sender] + 1, latest)

    def bags(self, unit):
        """Each peer's claim and failure report, as far as they have been delivered."""
        return {u: self.published[u][self.delivered[unit, u]] for u in self.units if u != unit}

    def view(self, unit):
        return best(claim for claim, _ in [self.published[unit][-1], *self.bags(unit).values()])

    def claims(self):
        return {claim for versions in self.published.values() for claim, _ in versions}

    def dispatch(self, unit, commits=True):
        if self.condition[unit] == 'dead':
            return
        sim, current = self, self.view(unit)

        class Probes:
            def last(self, other):
                return sim.readings[unit, other]

            def fresh(self, other):
                return sim.probe(unit, other)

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
            failure_reporters=[peer for peer, bag in bags.items() if bag == (current, True)],
            now=self.now,
        )
        claim, _, report_failure = decide(view, Probes())
        if claim != current:
            assert claim == Claim(current.epoch + 1, unit, unit)
            assert self.answers(unit, unit), 'a unit that does not serve took the primary'
            assert not self.answers(unit, current.unit), 'a primary that answers was replaced'
            if self.condition[unit] == 'cut off':  # Only if the primary had failed beforehand.
                assert self.readings[unit, current.unit].since < self.cut_at[unit]
        if commits and (claim, report_failure) != self.published[unit][-1]:
            self.published[unit].append((claim, report_failure))

    def run(self, seconds, *, delay):
        """Each second every unit probes and dispatches. A databag takes `delay` to arrive."""
        for second in range(seconds):
            self.now += datetime.timedelta(seconds=1)
            for prober, unit in self.delivered:
                self.probe(prober, unit)
                if second % delay == 0:
                    self.delivered[prober, unit] = len(self.published[unit]) - 1
            for unit in reversed(self.units):
                self.dispatch(unit)

    def settle(self):
        """Let every probe, databag and dispatch catch up, and return what each live unit shows."""
        for _ in range(3 * len(self.units)):
            self.now += SETTLE
            before = [claims[-1] for claims in self.published.values()]
            for prober, unit in self.delivered:
                self.delivered[prober, unit] = len(self.published[unit]) - 1
                self.probe(prober, unit)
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
        st.tuples(
            st.just('set_condition'), unit, st.sampled_from(['up', 'api down', 'cut off', 'dead'])
        ),
        st.tuples(st.just('probe'), unit, unit),
        st.tuples(st.just('probe all'), unit),
        st.tuples(st.just('deliver'), unit, unit),
        st.tuples(st.just('dispatch'), unit, st.booleans()),
        st.tuples(st.just('react'), unit),
        st.tuples(st.just('glitch'), unit),
        st.tuples(st.just('wait'), st.sampled_from([1, 5])),
    )
    return size, draw(st.lists(step, min_size=10, max_size=60))


def play(sim, step, *args):
    if step == 'wait':
        sim.now += datetime.timedelta(seconds=args[0])
    elif step in ('probe all', 'react'):
        for other in sim.units:
            sim.probe(args[0], other)
        if step == 'react':
            sim.dispatch(args[0])
    else:
        getattr(sim, step)(*args)


@given(histories())
@example((3, [('set_condition', 'cp/1', 'cut off'), ('react', 'cp/1')]))
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
def test_all_units_converge_on_a_working_primary_and_keep_it(history):
    size, steps = history
    sim = Simulation(size)
    for step in steps:
        play(sim, *step)

    (agreed,) = sim.settle()
    serving = [unit for unit in sim.units if sim.answers(unit, unit)]
    assert agreed.unit in serving or not serving

    for unit in sim.units:
        sim.set_condition(unit, 'up')
    for unit in sim.units:
        sim.dispatch(unit)  # Units that come back first act on their stale readings.

    assert sim.settle() == {agreed}


@pytest.mark.parametrize('size', [3, 5])
def test_the_lowest_survivor_claims_at_once_and_alone_though_databags_are_slow(size):
    sim = Simulation(size)
    sim.set_condition('cp/0', 'dead')

    sim.run(1, delay=5)
    assert sim.view('cp/1') == Claim(2, 'cp/1', 'cp/1')

    sim.run(60, delay=5)
    assert {claim.unit for claim in sim.claims()} == {'cp/0', 'cp/1'}


def test_the_next_survivor_claims_if_the_lowest_does_not():
    sim = Simulation(3)
    sim.set_condition('cp/0', 'dead')
    play(sim, 'react', 'cp/2')
    assert sim.view('cp/2').epoch == 1

    sim.now += RANK_DELAY
    sim.dispatch('cp/2')

    assert sim.view('cp/2') == Claim(2, 'cp/2', 'cp/2')


@pytest.mark.parametrize(('size', 'other'), [(2, 'cp/1'), (3, 'cp/1'), (3, 'cp/2'), (5, 'cp/9')])
def test_a_broken_link_moves_the_primary_once_and_a_real_failure_moves_it_again(size, other):
    sim = Simulation(size)
    sim.broken_links.add(frozenset({'cp/0', other}))

    sim.run(120, delay=2)
    assert best(sim.claims()) == Claim(2, other, other)

    sim.set_condition(other, 'api down' if size == 2 else 'dead')
    sim.run(120, delay=2)
    assert best(sim.claims()).epoch == 3


def test_of_two_claims_to_one_epoch_the_lower_unit_number_wins():
    claims = [Claim(1, 'cp/0', ''), Claim(2, 'cp/10', ''), Claim(2, 'cp/9', '')]

    assert best(claims) == best(reversed(claims)) == Claim(2, 'cp/9', '')
