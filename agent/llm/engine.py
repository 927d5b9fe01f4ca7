"""A script that serves one GGUF file on loopback with llama.cpp.

It reads its orders as a line of JSON, prints its address, and ends when its input closes, which the
system sees to however the parent ends. As a process of its own, it can neither crash a run nor
write to the terminal.
"""

import json
import os
import sys


def serve() -> None:
    import psutil
    import xllamacpp

    orders = json.loads(sys.stdin.readline())
    answer = os.dup(1)
    os.dup2(2, 1)

    params = xllamacpp.CommonParams()
    params.model.path = orders["file"]
    params.n_ctx = orders["window"]
    params.api_keys = [orders["key"]]
    params.ui = False
    params.warmup = False
    params.verbosity = 1
    # One request at a time: a second would halve the speed of the first, and split the prompt cache.
    params.n_parallel = 1
    params.cache_prompt = True
    params.cache_ram_mib = 1024
    # A cancelled request is noticed between batches.
    params.n_batch = params.n_ubatch = 256
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else sys.maxsize
    threads = min(psutil.cpu_count(logical=False) or 1, allowed)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads

    server = xllamacpp.Server(params)
    os.write(answer, f"{server.listening_address}\n".encode())
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
