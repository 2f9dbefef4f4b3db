"""The `juju` command. Importing a module here registers its commands."""

from . import applications, history, machines, models, reports, tasks
from .registry import answer

__all__ = ['answer', 'applications', 'history', 'machines', 'models', 'reports', 'tasks']
