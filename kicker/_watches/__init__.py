"""The definitions of watches, which is all that a hook imports of them. They do no I/O."""
