"""A real Chromium, with pages that fail the test on any error."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support.commands import wait_until


@contextmanager
def launch_chromium():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def open_checked_page(browser, allowed_url_prefix, allowed_errors=()):
    """Yield a page that fails on a console error, a dialog, or a request outside the prefix."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []

    def handle_route(route):
        if route.request.url.startswith((allowed_url_prefix, "data:", "blob:")):
            route.continue_()
        else:
            errors.append(route.request.url)
            route.abort()

    page.route("**/*", handle_route)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.set_default_timeout(60_000)
    yield page
    page.close()
    assert [error for error in errors if not any(text in error for text in allowed_errors)] == []


def get_dashboard_url(server):
    return wait_until(lambda: re.search(r"http://127.0.0.1:\d+/", server.log.read_text()))[0]
