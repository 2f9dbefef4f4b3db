"""Leaves status-kicker beside Debian's servers, idle and under load, and expects no alarm.

machine/     what runs on the machines: the servers' setup, their clients, and an operator's chores
host.py      a machine with those servers, and the status-kicker on it
"""
