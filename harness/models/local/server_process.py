"""The process that holds llama.cpp. `server.py` runs this file as a script.

It reads one line of settings, writes one line once the model is loaded, and exits when its standard
input closes. It imports nothing from Harness, so that it starts quickly.
"""

import json
import os
import sys
import threading
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

_PROBE = "probe_for_tools"
_REQUEST_WITH_A_TOOL = {
    "messages": [{"role": "user", "content": "Hello"}],
    "tools": [
        {
            "type": "function",
            "function": {
                "name": _PROBE,
                "description": "Does nothing.",
                "parameters": {"type": "object", "properties": {}},
            },
        }
    ],
}


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    # Whatever llama.cpp prints goes to the log: the parent reads standard output as JSON.
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    server = _serve(settings)
    address, api_key = server.listening_address, settings["api_key"]
    properties = _ask(address, api_key, "/props")
    rendered = _ask(address, api_key, "/apply-template", _REQUEST_WITH_A_TOOL)
    ready = {
        "address": address,
        "context_window": properties["default_generation_settings"]["n_ctx"],
        # A template that has no place for tools drops them silently, or fails to render.
        "supports_tools": _PROBE in rendered.get("prompt", ""),
    }
    print(json.dumps(ready), file=report, flush=True)
    threading.Event().wait()


def _exit_with_parent() -> None:
    # The bare descriptor: a thread blocked in sys.stdin would abort the interpreter's shutdown.
    os.read(0, 1)
    os._exit(0)


def _serve(settings: dict[str, Any]) -> Any:
    # Threads that spin while they wait are faster on an idle machine, and crawl on a busy one.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.n_ctx = settings["context_window"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["api_key"]]  # Without a key, any web page could call the server.
    if (os.cpu_count() or 1) <= 2:  # Threads wait for each other whenever anything else runs.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    params.ui = False
    params.cache_ram_mib = 512  # For earlier prompts; llama.cpp's default is 8 GiB.
    params.verbosity = 1  # Errors only.
    return xllamacpp.Server(params)


def _ask(address: str, api_key: str, path: str, body: object = None) -> Any:
    # Not urllib, which would send even a loopback request through the user's proxy.
    connection = HTTPConnection(urlsplit(address).netloc, timeout=60)
    method, content = ("POST", json.dumps(body)) if body else ("GET", None)
    connection.request(method, path, content, {"Authorization": f"Bearer {api_key}"})
    with connection.getresponse() as response:
        return json.load(response)


if __name__ == "__main__":
    main()
