"""The process that holds llama.cpp. It prints its address, and serves until its standard input closes."""

import os
import sys
from typing import NoReturn

import xllamacpp

CONTEXT_TOKENS = 8192
REPLY_TOKENS = 1024  # a small model can repeat itself without end


def main(model_file: str) -> NoReturn:
    to_parent = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # native code prints to both

    parameters = xllamacpp.CommonParams()
    parameters.model.path = model_file
    parameters.hostnames = ["127.0.0.1"]
    parameters.n_ctx = CONTEXT_TOKENS
    parameters.n_predict = REPLY_TOKENS
    parameters.ui = False
    server = xllamacpp.Server(parameters)
    print(server.listening_address, file=to_parent, flush=True)

    sys.stdin.read()
    os._exit(0)  # an orderly exit would wait for the reply that is being written


if __name__ == "__main__":
    main(sys.argv[1])
