import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, quiet_home, server

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if the page asks any other host for anything."""
    with browser.new_context(viewport={"width": 1280, "height": 1400}) as context:
        context.set_default_timeout(60_000)
        outside = []

        def refuse(route):
            outside.append(route.request.url)
            route.abort()

        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", refuse)
        yield context.new_page()
        assert not outside


@pytest.fixture(scope="package")
def home(trained, tmp_path_factory):
    return quiet_home(shutil.copytree(trained.home, tmp_path_factory.mktemp("served") / "home"))


@pytest.fixture(scope="package")
def address(home):
    with server(home) as (address, _):
        yield address
