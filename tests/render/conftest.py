import pytest

from flipgate.render.html import render_html
from tests.render.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. The test fails if the page asks for anything, logs an error or breaks its own security policy."""
    file = tmp_path / "report.html"
    requests, problems, contexts = [], [], []

    def open_report(report, **options):
        file.write_text(render_html(report), encoding="utf-8", errors="backslashreplace")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert set(requests) == {file.as_uri()}
    assert problems == []
