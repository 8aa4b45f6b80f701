import pytest

from flipgate.render.html import render_html
from tests.render.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def open_page(browser):
    """Open a file. The test fails if the page asks for anything, logs an error or breaks its own security policy."""
    files, requests, problems, contexts = set(), [], [], []

    def open_file(file, **options):
        address = file.resolve().as_uri()
        files.add(address)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert set(requests) == files
    assert problems == []


@pytest.fixture
def show(open_page, tmp_path):
    def open_report(report, **options):
        file = tmp_path / "report.html"
        file.write_text(render_html(report), encoding="utf-8", errors="backslashreplace")
        return open_page(file, **options)

    return open_report
