"""JupyterLab and the reports in headless Chromium, on loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow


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
        yield lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}.ipynb?token=test"
        server.terminate()


def choose(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(f'.lm-Menu [data-command="{command}"]').click()


def open_notebook(page, address):
    page.goto(address)
    page.get_by_text("| Idle").wait_for(timeout=180_000)


EXPLORER = """from matplotlib.pyplot import subplots
from ipywidgets import Dropdown
from voxspace.record import Record
record = Record("mine", globals())
draw = lambda n: subplots(figsize=(4, 1))[1].plot([0, n])[0].figure
record.explorer("line", draw, "A line.", n=Dropdown(options=[1, 2]))"""
ENDLESS = """import time; from voxspace.parallel import pmap
def work(_):
    while True: time.sleep(0.1); stopped and print("str" + "ay")
stopped = False; pmap(work, range(9), label="Endless")"""
LATER = 'stopped = True; time.sleep(3); print("all" + " quiet")'


def test_waiting_stopping_and_reopening_in_jupyterlab(lab, page, tmp_path):
    path = tmp_path / "notebooks/mine.ipynb"
    book = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, [EXPLORER, ENDLESS, LATER])])
    book.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(book, path)
    expect.set_options(timeout=60_000)
    open_notebook(page, lab("mine"))
    choose(page, "Run", "runmenu:run-all")
    expect(page.get_by_text("Endless: 0 of 9")).to_be_visible()
    page.screenshot(path=tmp_path / "waiting.png")
    choose(page, "Kernel", "kernelmenu:interrupt")
    page.get_by_text("| Idle").wait_for(timeout=10_000)
    choose(page, "Run", "runmenu:run")  # Run All has left the last cell selected
    expect(page.get_by_text("Working, ")).to_be_attached()
    expect(page.get_by_text("all quiet")).to_be_attached()
    expect(page.get_by_text("Working, ")).to_have_count(0)
    choose(page, "File", "docmanager:save")
    expect(page.locator(".jp-mod-dirty")).to_have_count(0)
    assert "all quiet" in path.read_text()
    assert not re.search("stray|Working", path.read_text())
    assert path.read_text().count('"output_type": "error"') == 1

    open_notebook(page, lab("mine"))
    picture = page.locator("img.widget-image")
    before = picture.get_attribute("src")
    page.locator(".widget-dropdown select").select_option(label="2")
    expect(picture).not_to_have_attribute("src", before)
    expect(page.locator(".voxspace-still")).to_be_hidden()

    shutil.copy(path, path.with_stem("later"))  # opens with a kernel of its own
    open_notebook(page, lab("later"))
    message = page.get_by_text("Error displaying widget")
    expect(message).to_be_attached()
    expect(message).to_be_hidden()
    expect(page.locator(".voxspace-still img:visible")).to_have_count(1)
    page.screenshot(path=tmp_path / "reopened.png")


def test_a_control_changes_the_picture_in_jupyterlab(lab, page):
    open_notebook(page, lab("explore"))
    choose(page, "Run", "runmenu:run-all")
    page.get_by_text("The files are in").wait_for(state="attached", timeout=400_000)
    page.locator(".jp-WindowedPanel-outer").evaluate("panel => panel.scrollTo(0, 600)")
    picture = page.locator("img.widget-image").first
    before = picture.get_attribute("src")
    page.locator(".widget-dropdown select").first.select_option(label="LFDA")
    expect(picture).not_to_have_attribute("src", before, timeout=60_000)
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500


HINTS_MATCH_OVERFLOW = """async () => {
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    return [...document.querySelectorAll(".scroll")].filter(box => box.checkVisibility()).every(box =>
        box.scrollWidth > box.clientWidth == parseFloat(getComputedStyle(box, "::before").height) > 0);
}"""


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
        assert page.evaluate(HINTS_MATCH_OVERFLOW), path
        assert page.locator("script, details[open]").count() == 0
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri() for path in pages]
