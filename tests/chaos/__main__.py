"""python -m tests.chaos [--seed N] [--faults N] [--resend] [--keep]"""

import argparse
import asyncio
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Runs that make writes, under faults.")
    parser.add_argument("--seed", type=int, default=1, help="fixes the plan of faults (default: 1)")
    parser.add_argument("--faults", type=int, default=330, help="how many (default: 330)")
    parser.add_argument("--resend", action="store_true", help="send doubtful writes again, which must fail")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a trial that passes too")
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # or it would restart its threads around each child's start
    from tests.chaos import faults, trial

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    folder, began = Path(tempfile.mkdtemp(prefix="hermes-chaos-")), time.monotonic()
    print(f"Seed {options.seed}: {options.faults} faults over about {options.faults * faults.GAP_SECONDS:.0f} s.")
    try:
        result = asyncio.run(trial.run(folder, options.seed, options.faults, resend=options.resend))
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        shutil.rmtree(folder)
        return str(missing)
    except KeyboardInterrupt:
        return f"Interrupted. The logs are in {folder}."
    print(f"{result} after {time.monotonic() - began:.0f} s")
    if result.passed and not options.keep:
        shutil.rmtree(folder)
    else:
        print(f"The faults, steps, effects and logs are in {folder}.")
    return int(not result.passed)


if __name__ == "__main__":
    sys.exit(main())
