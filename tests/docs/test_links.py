"""Every relative link in the manual leads to a file, and to a heading in it."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import CHECKOUT, DOCS, PAGES, inline, name_of, tokens


@cache
def anchors(page):
    """As GitHub makes them, numbering a heading that is repeated."""
    seen, found = Counter(), set()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children).lower()
            anchor = re.sub(r"[^\w\- ]", "", text).replace(" ", "-")
            found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return found


def targets(page):
    for link in inline(page, "link_open"):
        url = urlsplit(link.attrs["href"])
        if not url.scheme:
            file = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield file, unquote(url.fragment)


def broken(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in targets(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_its_links_resolve(page):
    assert broken(page) == []


def test_the_readme_leads_to_every_page():
    assert set(DOCS.glob("*.md")) <= {file for file, _ in targets(CHECKOUT / "README.md")}


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `b`'s use\n[1](#the-bs-use) [2](a.md#gone) [3](b.md) `[4](c.md)`\n")
    assert broken(page) == ["a.md#gone", "b.md#"]
