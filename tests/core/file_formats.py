"""The same cells of code, as each tool saves them."""

from textwrap import indent

from tests.core.support import notebook

KERNEL = "kernelspec: {display_name: Python 3, language: python, name: python3}\n"
JUPYTEXT = f"---\njupyter:\n  {KERNEL}---\n"
MYST = f"---\njupytext:\n  text_representation: {{format_name: myst}}\n{KERNEL}---\n"
PROSE = "\nIt's the trend's turn (see `close`, or ```this```).\n\n```text\nnot code(\n```\n\n"


def fenced(header, opening, closing="```", margin=""):
    def save(cells):
        chunks = (indent(f"{opening}\n{cell}{closing}\n", margin, lambda _: True) for cell in cells)
        return header + "".join(PROSE + chunk for chunk in chunks)

    return save


def script(header, cell_as=lambda cell: cell):
    return lambda cells: header + "".join(map(cell_as, cells))


def marimo(cells):
    """Last cell first, and with no names in the signatures."""
    saved = (f"\n@app.cell\ndef _():\n{indent(cell, '    ')}    return\n\n" for cell in cells[::-1])
    return f"import marimo\n\napp = marimo.App()\n{''.join(saved)}app.run()\n"


def commented(text, mark="# "):
    return indent(text, mark, lambda _: True)


FORMATS = {
    "module.py": script(""),
    "windowed.pyw": script(""),
    "session.ipy": script("%matplotlib inline\n"),
    "run-study": script("#!/usr/bin/env python3\n"),
    "run-with-uv": script("#!/usr/bin/env -S uv run --script\n"),
    "notebook.ipynb": lambda cells: notebook(None, *cells),
    "mislabelled.ipynb": lambda cells: notebook(*cells, language="R"),
    "magics.ipynb": lambda cells: notebook(*(f"%%profile_it -v\n{cell}" for cell in cells)),
    "nbconvert.py": script(
        "", lambda cell: f"# In[1]:\n\nget_ipython().run_cell_magic('time', '', {cell!r})\n"
    ),
    "reformatted.py": script(
        "", lambda cell: f"get_ipython().run_cell_magic(\n  'time',\n  '',\n  '''\n{cell}''',\n)\n"
    ),
    "percent.py": script("", lambda cell: f"# %% [markdown]\n# %run it\n\n# %%\n# %%time\n{cell}"),
    "hydrogen.py": script("", lambda cell: f"# %%\n%%bash\necho (\n\n# %%\n%%time\n{cell}"),
    "inactive.py": script("", lambda cell: f'# %% active="ipynb"\n{commented(cell)}\n'),
    "light.py": script(
        commented(JUPYTEXT), lambda cell: f'\n# + run_control={{"frozen": true}}\n{commented(cell)}'
    ),
    "colab.py": script(
        "",
        lambda cell: (
            "# Commented out IPython magic to ensure Python compatibility.\n"
            + commented(f"%%time\n{cell}")
            + "\n"
        ),
    ),
    "databricks.py": script(
        "# Databricks notebook source\n",
        lambda cell: commented(f"%python\n{cell}", "# MAGIC ") + "\n# COMMAND ----------\n\n",
    ),
    "reactive.py": marimo,
    "reactive.md": lambda cells: fenced("---\nmarimo-version: 0.13\n---\n", "```python {.marimo}")(
        cells[::-1]
    ),
    "quarto.qmd": fenced("---\ntitle: Trend\n---\n", "```{python}\n#| echo: false"),
    "listed.qmd": fenced("1. A step\n", "```{python}", margin="   "),
    "knitr.Rmd": fenced("```{r}\nx <- c(1\n```\n", "```{python trend, echo=FALSE}"),
    "quoted.Rmd": fenced("", "```{python}", margin="> "),
    "jupytext.md": fenced(JUPYTEXT, '```python tags=["a"]'),
    "myst.md": fenced(MYST, "```{code-cell} ipython3\n:tags: [hide-input]\n"),
    "colons.md": fenced("", "::::{note}\n:::{code-cell}\n---\ntags: [a]\n---", ":::\n::::"),
}
