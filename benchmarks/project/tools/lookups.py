"""The standard run's tools, declared as writes: the kind of call that Hermes does the most for."""

from benchmarks import workload
from hermes_tools import tool

lookups = [tool(function, effect="write") for function in workload.tool_functions()]
