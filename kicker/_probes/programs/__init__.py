"""Commands and charms' own probes, each in a process that leaves nothing behind."""
