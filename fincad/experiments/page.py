"""The honesty drop as one HTML page that needs no script and no network."""

from collections.abc import Mapping
from importlib import resources

import jinja2

from fincad.experiments.honesty import Honesty
from fincad.experiments.plots import equity_chart


def honesty_page(reports: Mapping[str, Honesty]) -> str:
    """A section for each model, by name."""
    source = resources.files(__package__).joinpath("honesty.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return str(template.render(reports=reports, chart=equity_chart))
