"""What hooks, the daemon and the command send each other, and what they store.

The two ends may run different releases: a refreshed charm's first hook finds the daemon of the
revision before, and the units of a machine share one command. So a key in a message or a report is
never renamed, and a new one is optional.

`messages`, `reports` and `records` hold only types, which a hook imports under `TYPE_CHECKING`.
"""
