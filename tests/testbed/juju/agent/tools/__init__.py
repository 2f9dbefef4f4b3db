"""The hook tools. Importing a module here registers its tools."""

from . import actions, leadership, relations, secrets, unit
from .registry import TOOLS, ToolCall

__all__ = ['TOOLS', 'ToolCall', 'actions', 'leadership', 'relations', 'secrets', 'unit']
