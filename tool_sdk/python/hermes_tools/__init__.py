"""Write tools for Hermes, and serve them."""

from hermes_tools._errors import OutcomeUnknown, ToolError
from hermes_tools._server import ToolServer, serve
from hermes_tools._signature import ToolContext
from hermes_tools._tool import Tool, tool

__all__ = ["OutcomeUnknown", "Tool", "ToolContext", "ToolError", "ToolServer", "serve", "tool"]
