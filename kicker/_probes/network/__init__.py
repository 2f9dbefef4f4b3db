"""Ports, sockets and the machine's addresses."""
