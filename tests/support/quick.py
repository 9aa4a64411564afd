"""The plugin behind `pytest --quick`, which `make test-quick` runs. It skips tests by what they do, as they run.

- A test is skipped when it looks for a server's program or starts a process, even the one for a project's tools.
- Hypothesis's tests, each of which tries hundreds of inputs, are skipped.
- Of the tests that start a gRPC server in their own process, only the first in each folder runs.

Every other test runs, so a new one needs no mark and there is no list to keep.
"""

import functools
import subprocess
import sys
import traceback
from pathlib import Path

import grpc
import pytest

from hermes_agent.host.children import Child
from hermes_agent.host.embedded import EmbeddedMesh

_NOT_THE_PRODUCT = tuple(str(Path(__file__).parents[2] / name) for name in ("tests", "benchmarks", "examples"))
_first_with_a_server = {}
_test = None  # This is the running test, and stays None without --quick.


def skip_program():
    if _test:
        if _first_with_a_server.get(_test.path.parent) is _test:
            del _first_with_a_server[_test.path.parent]
        pytest.skip("It starts another program. `make test` runs it.")


def _skip_process():
    """A library's own process, such as `uname`, does not count."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    if next(file for file in files if file not in (__file__, subprocess.__file__)).startswith(_NOT_THE_PRODUCT):
        skip_program()


def _skip_later_server():
    if _test and _first_with_a_server.setdefault(_test.path.parent, _test) is not _test:
        pytest.skip("It is not the first in its folder to start a gRPC server. `make test` runs it.")


def _check_before(owner, name, check):
    function = getattr(owner, name)

    @functools.wraps(function)
    def checked(*arguments, **options):
        check()
        return function(*arguments, **options)

    setattr(owner, name, checked)


def pytest_configure():
    _check_before(subprocess.Popen, "__init__", _skip_process)
    _check_before(Child, "__init__", skip_program)
    _check_before(EmbeddedMesh, "__init__", _skip_later_server)  # This saves opening its store first.
    _check_before(grpc.aio, "server", _skip_later_server)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each folder goes to one worker, so that the same tests run every time."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(str(item.path.parent.relative_to(config.rootpath))))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _test
    _test = item
    if item.get_closest_marker("hypothesis"):
        pytest.skip("It is a test of a property. `make test` runs it.")
