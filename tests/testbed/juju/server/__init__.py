"""The controller: one thread and one event loop, with all of its state in memory."""
