"""Start the dashboard on loopback."""

import runpy
import socket
import sys
import threading
import time
import tomllib
import webbrowser
from typing import Any

from recsys_core.errors import TailscopeError
from recsys_core.resources import app_folder

HOST = "127.0.0.1"
_FIRST_PORT = 8501


def serve(port: int | None, open_browser: bool) -> None:
    free = next((one for one in ([port] if port else range(_FIRST_PORT, _FIRST_PORT + 100)) if not _answers(one)), None)
    if free is None:
        raise TailscopeError(f"Port {port or _FIRST_PORT} is in use. Choose another with --port.")
    threading.Thread(target=_announce, args=(free, open_browser), daemon=True).start()
    # Streamlit looks for its settings beside the launcher, not beside the app, so they are handed over here.
    settings = tomllib.loads((app_folder() / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    app = runpy.run_path(str(app_folder() / "app.py"), run_name="tailscope_app")["app"]
    app.run(
        config=_flattened(settings) | {"server.port": free, "server.headless": True, "logger.hideWelcomeMessage": True}
    )


def _flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _announce(port: int, open_browser: bool) -> None:
    while not _answers(port):
        time.sleep(0.05)
    address = f"http://{HOST}:{port}"
    print(f"Tailscope is at {address} (Ctrl+C stops it)", file=sys.stderr, flush=True)
    if open_browser:
        webbrowser.open(address)
