"""JupyterLab and the reports in headless Chromium, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser.new_page(viewport={"width": 1300, "height": 1000})
        browser.close()


@pytest.fixture
def lab(tmp_path, voxspace):
    voxspace("init", tmp_path / "notebooks")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0"),
        *("--IdentityProvider.token=test", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    private = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path / "notebooks", env=os.environ | private) as server:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/lab/tree/explore.ipynb?token=test"
        server.terminate()


def test_a_control_changes_the_picture_in_jupyterlab(lab, page):
    page.goto(lab)
    page.get_by_text("| Idle").wait_for(timeout=180_000)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
    page.get_by_text("The files are in").wait_for(state="attached", timeout=400_000)
    page.locator(".jp-WindowedPanel-outer").evaluate("panel => panel.scrollTo(0, 600)")
    picture = page.locator("img.widget-image").first
    before = picture.get_attribute("src")
    page.locator(".widget-dropdown select").first.select_option(label="LFDA")
    expect(picture).not_to_have_attribute("src", before, timeout=60_000)
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500


@pytest.mark.parametrize("width", [1300, 375])
def test_reports_fit_the_screen_and_load_nothing(demo_reports, page, width):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    pages = [demo_reports / "index.html", *demo_reports.glob("*/report.html")]
    for path in pages:
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("script, details[open]").count() == 0
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri() for path in pages]
