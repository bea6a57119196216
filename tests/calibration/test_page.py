from html.parser import HTMLParser

from tests.calibration.team import accuse, wary_of_gold, write_case

MARKUP = "</code></pre><script>alert(1)</script><img src=x>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def with_class(self, name):
        return [fields for _, fields in self.tags if name in fields.get("class", "").split()]


def test_the_page_has_the_tables_the_plot_and_every_pair(team):
    team.server.script(wary_of_gold)
    team.calibrate("--html", "out/page.html")
    page = Page(team.root / "out/page.html")
    assert "25.0 (4.6-69.9)" in page.text
    # A quarter of the way across, at the top.
    assert [point["transform"] for point in page.with_class("point")] == ["translate(164.0 20.0)"]
    assert (len(page.with_class("pair")), len(page.with_class("faultless"))) == (4, 3)
    for text in ("close.shift(-1) > close", "close > close.shift(1)", "It reads the next close."):
        assert text in page.text
    assert not any({"src", "href"} & set(fields) for _, fields in page.tags)


def test_text_from_cases_settings_and_models_stays_text(team):
    case = write_case(team.root / "pairs/<b>", MARKUP, why=MARKUP, fix=MARKUP)
    team.configure(model=f"{MARKUP}\x1b[2J")
    team.server.script(lambda call: accuse(call, "signal =", explanation=MARKUP, fix=MARKUP))
    ran = team.calibrate("--html", "page.html")
    page = Page(team.root / "page.html")
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert MARKUP in page.text
    assert case.name in page.text
    assert "\x1b" not in ran.out
