"""The server around the pages: its workers, and its refusal of other sites."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys_core.errors import TailscopeError

if TYPE_CHECKING:
    from recsys_core.workspace.supervisor import Supervisor

_LOOPBACK = {"localhost", "127.0.0.1"}
_creating = threading.Lock()


def supervisor() -> "Supervisor":
    with _creating:
        return _supervisor()


@cache
def _supervisor() -> "Supervisor":
    from recsys_core.workspace.supervisor import Supervisor
    from recsys_core.workspace.workspace import Workspace

    return Supervisor(Workspace())


def _begin() -> None:
    # The first page shows whatever is wrong with the workspace.
    with suppress(TailscopeError):
        supervisor().start()
        supervisor().welcome()
    # The libraries' objects last as long as the server, so the collector need not walk them during redraws.
    gc.freeze()


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    threading.Thread(target=_begin, daemon=True).start()
    yield
    with suppress(TailscopeError):
        supervisor().stop()


class LoopbackOnly:
    """Refuses a foreign Host, against DNS rebinding, and a foreign Origin, which Streamlit would check by asking an
    outside service for this machine's public address."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_local(Headers(scope=scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("Tailscope answers only this machine.", 403)(scope, receive, send)


def _is_local(headers: Headers) -> bool:
    try:
        addresses = [f"//{headers.get('host', '')}", *headers.getlist("origin")]
        return all(urlsplit(address).hostname in _LOOPBACK for address in addresses)
    except ValueError:
        return False


MIDDLEWARE = [Middleware(LoopbackOnly)]
