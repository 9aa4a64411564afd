"""Serves the small model until Ctrl-C, and prints the settings that point Hermes at it."""

import signal
import sys

from examples.local_model import DESCRIPTION, Unavailable, serve, settings


def main() -> None:
    try:
        with serve() as base_url:
            print(f"Serving {DESCRIPTION}, until Ctrl-C. Paste this into another terminal:\n", file=sys.stderr)
            print("export", *(f"{name}={value}" for name, value in settings(base_url).items()), flush=True)
            signal.pause()
    except Unavailable as error:
        sys.exit(f"The small model cannot be served: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
