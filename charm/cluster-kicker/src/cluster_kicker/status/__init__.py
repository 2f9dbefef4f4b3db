"""The facts that a status depends on, and the rules that turn them into one."""
