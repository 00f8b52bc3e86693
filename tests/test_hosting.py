import asyncio
import tomllib

import pytest

from recsys_core.resources import app_folder
from recsys_core.ui.hosting import LoopbackOnly


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("headers", "served"),
    [
        ({"host": "127.0.0.1:8501"}, True),
        ({"host": "localhost:8501", "origin": "http://localhost:8501"}, True),
        ({"host": "rebound.invalid:8501"}, False),
        ({"host": "localhost:8501", "origin": "https://localhost.invalid"}, False),
        ({"host": "localhost:8501", "origin": "null"}, False),
        ({"host": "[oops"}, False),
    ],
)
def test_only_this_machines_pages_are_served(kind, headers, served):
    seen = []

    async def app(*_):
        seen.append("served")

    async def send(message):
        seen.append(message["type"])

    scope = {"type": kind, "headers": [(name.encode(), value.encode()) for name, value in headers.items()]}
    asyncio.run(LoopbackOnly(app)(scope, None, send))
    assert seen[0] == ("served" if served else "http.response.start" if kind == "http" else "websocket.close")


def test_the_settings_are_private():
    settings = tomllib.loads((app_folder() / ".streamlit" / "config.toml").read_text())
    assert (settings["server"]["address"], settings["browser"]["gatherUsageStats"]) == ("127.0.0.1", False)
