import re

import pytest

from tests.replicas import servers
from tests.support import ROOT
from tests.transcripts import run_markdown

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *DOCS.rglob("*.md")]
PAGES.sort()
_RUNNABLE = re.compile(r"(?<!-->\n)^```(?:console|python)$", re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if _RUNNABLE.search(text_of(page))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_a_pages_examples_run_as_shown(page, tmp_path, request, monkeypatch):
    if "$DATABASE_URL" in text_of(page):
        server, database = map(request.getfixturevalue, ("postgres", "database"))
        monkeypatch.setenv("DATABASE_URL", servers.url(server.port, database))
    assert run_markdown(page, tmp_path)


def test_every_link_leads_somewhere():
    for page in [*PAGES, *ROOT.glob("examples/*/README.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)$", text_of(target), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_manual_lists_every_page():
    pages = [page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")]
    assert [page for page in pages if f"({page})" not in text_of(DOCS / "README.md")] == ["README.md"]


def test_the_glossary_defines_each_term_once():
    terms = re.findall(r"\*\*(.+?)\*\*", text_of(DOCS / "glossary.md"))
    assert "pointer" in terms
    assert [term for term in terms if terms.count(term) > 1] == []


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/reference/architecture.md"])
def test_every_source_file_that_a_page_names_exists(name):
    paths = re.findall(r"`((?:\w+/)+[\w*]*(?:\.py)?)`", text_of(ROOT / name))
    found = [
        path for path in paths if any(any(base.glob(path.rstrip("/"))) for base in (ROOT, ROOT / "src/htsm"))
    ]
    assert paths and set(paths) <= {*found, "rejected/"}
