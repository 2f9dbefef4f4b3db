"""The part of the run in which status-kicker, with no option, stands beside ordinary charms.

files/       what goes on the machine: two services, and the way in which the run changes them
services.py  those services, and their real state
units.py     a unit of tests/charms/chaos-principal, and the status-kicker beside it
evidence.py  finds harm, and tells faults from the charm's own stops, in the machine's logs
faults.py    the faults and changes of this part, and which of the library's it uses too
runner.py    runs bursts on one machine
"""
