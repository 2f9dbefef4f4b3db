"""Faults to inject into a unit, and a run that mixes them at random.

shell.py        commands on a machine
waiting.py      waiting for a condition
kicker_unit.py  any unit that has a daemon
unit.py         a unit of tests/charms/subject: its workload's state, and its charm's dispatches
revisions.py    that charm, with and without the library
faults.py       the faults, which tests/machine/faults uses too
plan.py         turns a seed into bursts of faults
runner.py       runs bursts on one machine
principals/     the same for status-kicker, beside charms that restart their services
"""
