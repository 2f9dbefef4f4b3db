"""What the kicker costs and how fast it is, beside baselines. docs/performance.md has the method.

machine/      the programs that run on the machines: the instruments and the baselines
lab.py        a machine with those programs on it, and the charms that are measured
monit.py      Debian's Monit, which two groups compare with
results.py    rows, goals, the table and the JSON file
the rest      one group of rows each
"""
