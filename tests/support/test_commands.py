import asyncio
import logging
import os
import signal
import sys
from pathlib import Path

import pytest

from hermes_agent.client import background
from hermes_agent.config import environment
from tests.support.commands import Command
from tests.support.processes import Process


async def background_tasks():
    return asyncio.all_tasks() - {asyncio.current_task()}


def state():
    return {
        "tasks": background.wait(background_tasks()),
        "environment": dict(os.environ),
        "for a child": environment.for_child(),
        "folder": Path.cwd(),
        "streams": (sys.stdin, sys.stdout, sys.stderr, [os.fstat(number).st_ino for number in range(3)]),
        "interpreter": (list(sys.argv), list(sys.path), sys.modules.get("hermes_agent.cli")),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "logging": (list(logging.root.handlers), logging.root.manager.disable, logging.getLogger("hermes").level),
    }


@pytest.mark.parametrize("arguments", [("doctor",), ("runs", "list"), ("runs", "--wrong")])
def test_a_command_leaves_the_tests_process_as_it_was(project, arguments):
    project.write(".env", "FROM_THE_FILE=1")
    before = state()
    assert isinstance(project.run(*arguments, code=None, env={"GIVEN": "1"}), Command)
    assert state() == before


@pytest.mark.parametrize("arguments", [("runs", "list", "--json"), ("runs", "--wrong"), ("run",), ("--help",)])
def test_a_command_prints_and_exits_as_a_process_does(project, arguments):
    inside = project.run(*arguments, code=None, stdin="Hello.\n")
    project.real_processes = True
    outside = project.run(*arguments, code=None, stdin="Hello.\n")
    assert isinstance(outside, Process)
    assert (inside.code, inside.stdout, inside.stderr) == (outside.code, outside.stdout, outside.stderr)
