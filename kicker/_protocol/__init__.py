"""What hooks, the daemon and the command send each other, and what they store.

Released versions share these formats, so a key is never renamed, and a new one is optional.
`messages`, `reports` and `records` hold only types, which a hook imports under `TYPE_CHECKING`.
"""
