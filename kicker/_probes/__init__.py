"""What reads each kind of watch, beside the sources that it reads. No hook imports these.

The daemon imports a probe only when a watch needs it, so the folders' `__init__` stay empty.
"""
