"""Faults to inflict on a unit, and a run that mixes them at random.

shell.py      commands on a machine
unit.py       a unit of tests/charms/subject: what is true, and what its charm did
revisions.py  that charm, with and without the library
faults.py     the faults, which tests/machine/faults uses too
plan.py       the bursts that a seed stands for
runner.py     one machine's share of a run
"""
