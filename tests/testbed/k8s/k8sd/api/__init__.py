"""The handlers that `routes.py` lists."""
