"""The manual's pages, parsed as GitHub parses them."""

from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
DOCS = CHECKOUT / "docs"
PAGES = [
    CHECKOUT / "README.md",
    CHECKOUT / "CHANGELOG.md",
    CHECKOUT / "examples/README.md",
    CHECKOUT / "benchmark_items/README.md",
    *sorted(DOCS.glob("*.md")),
]


def name_of(page):
    return page.relative_to(CHECKOUT).as_posix()


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, kind):
    return [part for token in tokens(page) for part in token.children or () if part.type == kind]


def blocks(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def first_cells(page, headed):
    """The first column of each table in which it has one of these headings."""
    found, heading = tokens(page), None
    for row, cell, text in zip(found, found[1:], found[2:], strict=False):
        if row.type == "tr_open" and cell.type == "th_open":
            heading = text.content
        elif row.type == "tr_open" and heading in headed:
            yield text.content
