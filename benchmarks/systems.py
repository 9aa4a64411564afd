"""How each system is deployed. Each has a process named `client`, which takes the orders of `load.py`."""

import json
import shutil
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import workload
from benchmarks.processes import ROOT, BenchmarkError, Processes, free_ports

BIN = Path(sys.executable).parent
PEERS = ROOT / ".venv-peers"
EXPORT_SECONDS = 30

# The decision service has spans for the run, its tool list, each model request and each call; the others, each call.
SPANS_PER_RUN = {
    "hermes-decision": 2 + (workload.CALLS + 1) + workload.CALLS,
    "hermes-router": workload.CALLS,
    "hermes-executor": workload.CALLS,
    "hermes-tools": workload.CALLS,
}


@dataclass
class System:
    name: str
    processes: Processes
    settle: Callable[[int], None] = lambda runs: None  # waits for the background work of all runs so far
    runs_made: int = 0

    def run(self, runs: int, at_once: int) -> list[float]:
        """Each run's seconds. Returns when nothing is left to do for them."""
        seconds: list[float] = json.loads(self.processes.ask_client(f"{runs} {at_once}"))
        self.runs_made += runs
        self.settle(self.runs_made)
        return seconds


@contextmanager
def instant_model(folder: Path) -> Iterator[str]:
    port = free_ports(["model"])["model"]
    with Processes(folder, {}) as processes:
        processes.start_server("model", port, sys.executable, "-m", "benchmarks.instant_model", port)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def hermes(folder: Path, outside: str) -> Iterator[System]:
    shutil.copytree(ROOT / "benchmarks" / "project", folder)
    ports = free_ports(["tools", "executor", "router", "decision"])
    settings = {f"BENCH_{name.upper()}": f"127.0.0.1:{port}" for name, port in ports.items()} | {
        "LLM_BASE_URL": f"{outside}/v1",
        "LLM_MODEL": workload.MODEL,
        "LLM_API_KEY": "none",
        "OTEL_EXPORTER_OTLP_ENDPOINT": outside,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_METRICS_EXPORTER": "none",
    }
    with Processes(folder, settings) as processes:
        for name, port in ports.items():
            command = ("tools", "serve") if name == "tools" else ("service", name)
            processes.start_server(name, port, BIN / "hermes", *command, "--listen", f"127.0.0.1:{port}")
        processes.start("client", sys.executable, "-m", "benchmarks.hermes_client", settings["BENCH_DECISION"])
        yield System("Hermes", processes, settle=lambda runs: _wait_for_spans(outside, runs))


@contextmanager
def langgraph(folder: Path, outside: str) -> Iterator[System]:
    python, port = _peers_python(), free_ports(["tools"])["tools"]
    with Processes(folder, {}) as processes:
        processes.start_server("tools", port, python, "-m", "benchmarks.peers.mcp_tools", port)
        urls = f"{outside}/v1", f"http://127.0.0.1:{port}/mcp"
        processes.start("client", python, "-m", "benchmarks.peers.langgraph_agent", *urls)
        yield System("LangGraph", processes)


def _wait_for_spans(collector: str, runs: int) -> None:
    """Spans leave in batches, some seconds after their run. Their export is part of its cost."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    due = {service: count * runs for service, count in SPANS_PER_RUN.items()}
    deadline = time.monotonic() + EXPORT_SECONDS
    while True:
        with direct.open(f"{collector}/spans") as reply:
            arrived = json.load(reply)
        if all(arrived.get(service, 0) >= count for service, count in due.items()):
            return
        if time.monotonic() > deadline:
            raise BenchmarkError(f"spans were lost: {due} were due, and {arrived} arrived.")
        time.sleep(0.1)


def _peers_python() -> Path:
    python, pins = PEERS / "bin" / "python", ROOT / "requirements" / "peers.txt"
    try:
        if not python.exists():
            print(f"Installing LangGraph in {PEERS.name}, once.", file=sys.stderr)
            subprocess.run([BIN / "uv", "venv", "--quiet", "--clear", "--python", sys.executable, PEERS], check=True)
        subprocess.run([BIN / "uv", "pip", "sync", "--quiet", "--compile-bytecode", "-p", python, pins], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchmarkError(f"LangGraph could not be installed, and --hermes-only does without it: {error}") from None
    return python
