"""A throw-away project folder, driven through the `hermes` command."""

import os
import sys
import textwrap
from pathlib import Path

import yaml

from tests.support.commands import Command, needs_own_process
from tests.support.ports import free_address
from tests.support.processes import Process

HERMES = Path(sys.executable).with_name("hermes")
SERVICES = ("executor", "router", "decision")
COMMAND_SECONDS = 120


class Project:
    """`env` is added to the environment of every command; a value of None removes a variable."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.config = {}
        self.env = {}
        self.processes = []
        self.real_processes = False

    def write(self, name, text):
        """Write a file, less the indentation that its lines share, and return its path."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    def configure(self, **sections):
        """Set these sections of config.yaml, and keep those set before."""
        self.config |= sections
        self.write("config.yaml", yaml.safe_dump(self.config, allow_unicode=True, sort_keys=False))

    def use_model(self, model, **settings):
        self.configure(models={**self.config.get("models", {}), "default": model.settings | settings})

    def add_tools(self, source, name="tools"):
        """Write tools/NAME.py. Its first line, which this adds, imports the SDK's names."""
        imports = "from hermes_tools import OutcomeUnknown, ToolContext, ToolError, tool\n"
        return self.write(f"tools/{name}.py", imports + textwrap.dedent(source).lstrip("\n"))

    def spawn(self, *command, env=None, stdin=""):
        """Start any program in the folder. It ends with the test at the latest."""
        self.processes.append(Process(command, cwd=self.path, env=self._environment(env), stdin=stdin))
        return self.processes[-1]

    def start(self, *arguments, **options):
        """Start `hermes ARGUMENTS` as a process, and don't wait."""
        return self.spawn(HERMES, *arguments, **options)

    def run(self, *arguments, code=0, env=None, stdin=""):
        """Run `hermes ARGUMENTS` to its end, and check its exit status unless `code` is None.

        It runs in the test's own process, unless it needs its own or the project is set to use `real_processes`.
        """
        variables = self._environment(env)
        if self.real_processes or needs_own_process(arguments, self.path, variables):
            ended = self.start(*arguments, env=env, stdin=stdin)
            ended.wait(COMMAND_SECONDS)
        else:
            ended = Command(arguments, cwd=self.path, env=variables, stdin=stdin, seconds=COMMAND_SECONDS)
            self.processes.append(ended)
        assert code in (None, ended.code), f"Expected exit {code} from {ended!r}"
        return ended

    def json(self, *arguments, **options):
        """What `hermes ARGUMENTS --json` prints."""
        return self.run(*arguments, "--json", **options).json

    def start_service(self, role, *arguments, listen=None, **options):
        """By default on the role's address under `services`, else on a free one. Returns once it listens."""
        listen = listen or self.config.get("services", {}).get(role) or free_address()
        return self.start("service", role, "--listen", listen, *arguments, **options).wait_until_listening(listen)

    def start_tools(self, *arguments, listen=None, **options):
        listen = listen or free_address()
        return self.start("tools", "serve", "--listen", listen, *arguments, **options).wait_until_listening(listen)

    def start_services(self, **options):
        """Start the three services, each in its own process, and make later commands clients of them."""
        addresses = {role: free_address() for role in SERVICES} | self.config.get("services", {})
        self.configure(services=addresses)
        started = {role: self.start("service", role, "--listen", addresses[role], **options) for role in SERVICES}
        for role, process in started.items():
            process.wait_until_listening(addresses[role])
        self.env["HERMES_ADDRESS"] = addresses["decision"]
        return started

    def close(self):
        """pytest shows what is printed here when the test has failed."""
        for process in reversed(self.processes):
            process.close()
            print(repr(process)[:20_000])

    def _environment(self, extra):
        variables = {**os.environ, "NO_COLOR": "1", "COLUMNS": "200", **self.env, **(extra or {})}
        return {name: str(value) for name, value in variables.items() if value is not None}
