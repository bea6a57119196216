"""Values that a backtest takes from YAML, TOML, JSON and INI files."""

import textwrap

import pytest

from tests.analysis.support import CLOSE, analysed, audit, error_rules, flawed, repaired

IMPORTS = """\
import argparse, configparser, json, os, sys, tomllib
import click, hydra, pandas as pd, typer, yaml
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from omegaconf import OmegaConf
from pydantic import BaseModel
"""
BACKTEST = """\
def backtest(lag, fee=0.001, center=False):
    position = (close > close.rolling(9, center=center).mean()).astype(float).shift(lag)
    print((position * ret - position.diff().abs() * fee).sum())
"""
LOAD = 'cfg = yaml.safe_load(open("config.yaml"))\n'
YAML = "name: trend\nrun:\n  fee: 0.001\n  lag: <<0|1>>\n"
NESTED = {"config.yaml": YAML}
FLAT = {"config.yaml": "fee: 0.001\nlag: <<0|1>>\n"}
INI = {
    "run.ini": "[DEFAULT]\nfee = 0.001\n; lag = 5\n[plot]\nlag = 3\n[run]\nLag: <<0|1>> # bars\n"
}
READ_INI = 'ini = configparser.ConfigParser()\nini.read("run.ini")\n'
USE = '\nbacktest(cfg["run"]["lag"])'
HYDRA = """
    @hydra.main(config_path="conf", config_name="main", version_base=None)
    def main(cfg):
        backtest(cfg.run.lag)
    main()
    """

LOADERS = {
    "yaml": (LOAD + USE, NESTED),
    "an anchor": (
        LOAD + USE,
        {"config.yaml": "base: &base\n  lag: <<0|1>>\nrun:\n  <<: *base\n".replace("<<:", "<\0:")},
    ),
    "a tag of its own": (LOAD + USE, {"config.yaml": "key: !env KEY\n" + YAML}),
    "toml": (
        'cfg = tomllib.loads(Path("a.toml").read_text())' + USE,
        {"a.toml": "# lag = 4\n[plot]\nlag = 3\n[other]\nx = 'lag = 2'\n[run]\nlag = <<0|1>>\n"},
    ),
    "dotted toml": (
        'cfg = tomllib.load(Path("a.toml").open("rb"))' + USE,
        {"a.toml": "run.fee = 1\nplot.size = 3\nrun.lag = <<0|1>>\n"},
    ),
    "json": (
        'with open("trend.json") as file:\n    cfg = json.loads(file.read())' + USE,
        {"trend.json": '{"plot": {"lag": 3},\n\t"run": {\n"lag": <<0|1>>}}'},
    ),
    "ini": (READ_INI + 'backtest(ini.getint("run", "lag"), ini.getfloat("run", "fee"))', INI),
    "an ini section": (READ_INI + 'backtest(ini["run"].getint("lag", 1))', INI),
    "ini text": (READ_INI + 'backtest(int(ini.get("run", "lag")))', INI),
    "ruamel": (
        'from ruamel.yaml import YAML\ncfg = YAML().load(Path("config.yaml"))' + USE,
        NESTED,
    ),
    "parents of __file__": (
        'file = Path(__file__).resolve().parents[1] / "config.yaml"\n'
        "cfg = yaml.safe_load(file.read_text()) or {}" + USE,
        {**NESTED, "src/config.yaml": "run: {lag: 1}"},
    ),
    "os.path": (
        'file = os.path.join(os.path.dirname(os.path.abspath(__file__)), "inputs", "a.yml")\n'
        "cfg = yaml.load(open(str(file)), Loader=yaml.FullLoader)" + USE,
        {"src/inputs/a.yml": YAML, "inputs/a.yml": "run: {lag: 1}"},
    ),
    "the author's own machine": (
        'cfg = yaml.safe_load(open("C:\\\\Users\\\\me\\\\config.yaml"))' + USE,
        NESTED,
    ),
    "a helper": (
        'from loader import load\ncfg = load("trend")' + USE,
        {
            "configs/trend.yaml": YAML,
            "configs/other.yaml": "run: {lag: 1}",
            "src/loader.py": "import yaml\ndef load(name):\n"
            '    with open(f"configs/{name}.yaml") as file:\n        return yaml.safe_load(file)\n',
        },
    ),
    "a file that another names": (
        LOAD + 'cfg = yaml.safe_load(open(cfg["more"]))' + USE,
        {"extra/run.yaml": YAML, "config.yaml": "more: extra/run.yaml"},
    ),
    "argparse": (
        """
        parser = argparse.ArgumentParser()
        parser.add_argument("--config", type=Path, default=Path("config.yaml"))
        parser.add_argument("--lag", type=int)
        args = parser.parse_args()
        cfg = yaml.safe_load(args.config.read_text())
        if args.lag is not None:
            cfg["lag"] = args.lag
        backtest(**cfg)
        """,
        FLAT,
    ),
    "the only file that fits": (
        "cfg = yaml.safe_load(open(sys.argv[1]))" + USE,
        {"configs/trend.yaml": YAML, "configs/logging.yaml": "version: 1\nhandlers: {}"},
    ),
    "click": (
        """
        @click.command()
        @click.option("-c", "--config", "file", default="a.yaml")
        def main(file):
            backtest(**yaml.safe_load(open(file)))
        main()
        """,
        {"a.yaml": FLAT["config.yaml"], "params/b.yaml": "fee: 0.001\nlag: 1"},
    ),
    "typer": (
        """
        def main(file: Path = typer.Option("config.yaml")):
            backtest(**yaml.safe_load(file.read_text()))
        typer.run(main)
        """,
        FLAT,
    ),
    "defaults if it is missing": (
        """
        cfg = {"lag": 1}
        if os.path.exists("config.yaml"):
            cfg.update(yaml.safe_load(open("config.yaml")))
        backtest(cfg.get("lag", 1))
        """,
        FLAT,
    ),
    "a deep merge": (
        """
        def merge(base, over):
            for key, value in over.items():
                base[key] = merge(base[key], value) if isinstance(value, dict) else value
            return base
        cfg = merge({"run": {"lag": 2}}, yaml.safe_load(open("config.yaml")))
        backtest(cfg["run"]["lag"])
        """,
        NESTED,
    ),
    "a dataclass": (
        LOAD + "@dataclass\nclass Run:\n    fee: float\n    lag: int = 1\n"
        'backtest(Run(**cfg["run"]).lag)',
        NESTED,
    ),
    "pydantic": (
        LOAD + "class Run(BaseModel):\n    lag: int = 1\n    def bars(self): return self.lag\n"
        "class All(BaseModel):\n    run: Run\nbacktest(All.model_validate(cfg).run.bars())",
        NESTED,
    ),
    "a namespace": (LOAD + "backtest(SimpleNamespace(**cfg).lag)", FLAT),
    "setattr": (
        LOAD + "class Box:\n    def __init__(self, d):\n        for k, v in d.items():\n"
        "            setattr(self, k, Box(v) if isinstance(v, dict) else v)\n"
        "backtest(Box(cfg).run.lag)",
        NESTED,
    ),
    "omegaconf": (
        'cfg = OmegaConf.merge(OmegaConf.load("a.yaml"), OmegaConf.load("b.yaml"), '
        "OmegaConf.from_cli())\nbacktest(cfg.run.lag, cfg.run.fee)",
        {"b.yaml": "delay: <<0|1>>", "a.yaml": "delay: 2\nrun:\n  lag: ${delay}\n  fee: 1e-3"},
    ),
    "hydra's defaults": (
        HYDRA,
        {"src/conf/run/a.yaml": "lag: <<0|1>>", "src/conf/main.yaml": "defaults:\n- run: a"},
    ),
    "hydra's own values last": (
        HYDRA,
        {
            "src/conf/main.yaml": "defaults:\n- run: a\n- _self_\nrun:\n  lag: <<0|1>>",
            "src/conf/run/a.yaml": "lag: 0",
        },
    ),
    "hydra's packages": (
        HYDRA,
        {
            "src/conf/trial/x.yaml": "# @package _global_\ndelay: <<0|1>>",
            "src/conf/main.yaml": "defaults:\n- _self_\n- trial: x\nrun:\n  lag: ${..delay}",
        },
    ),
    "hydra's compose": (
        'with hydra.initialize(config_path="conf"):\n'
        '    backtest(hydra.compose("main", overrides=["run=b"]).run.lag)',
        {
            "src/conf/run/b.yaml": "lag: <<0|1>>",
            "src/conf/run/a.yaml": "lag: 0",
            "src/conf/main.yaml": "defaults:\n- run: a",
        },
    ),
    "hydra's instantiate": (
        HYDRA.replace("cfg.run.lag", "hydra.utils.instantiate(cfg.run).lag"),
        {
            "src/conf/main.yaml": "run:\n  _target_: rules.Run\n  lag: <<0|1>>",
            "src/rules.py": "class Run:\n    def __init__(self, lag):\n        self.lag = lag\n",
        },
    ),
}


def project(code, files, side=flawed):
    script = IMPORTS + CLOSE + BACKTEST + textwrap.dedent(code) + "\n"
    return {"src/run.py": script} | {n: side(t).replace("\0", "<") for n, t in files.items()}


def verdicts(code, files):
    return {(str(each.severity), each.rule) for each in audit(project(code, files))}


@pytest.mark.parametrize(("code", "files"), LOADERS.values(), ids=LOADERS)
def test_a_lag_of_zero_is_found_and_its_line_is_cited(code, files):
    name, text = next(iter(files.items()))
    [finding] = audit(project(code, files))
    assert error_rules([finding]) == {"same-bar-return"}
    line = text[: text.index("<<")].count("\n") + 1
    assert (name, line) in {(span.path, span.line) for span in finding.evidence}
    assert audit(project(code, files, repaired)) == []


@pytest.mark.parametrize(
    ("text", "rule", "cited"),
    [
        ("lag: -1", "future-shift", "lag: -1"),
        ("lag: 1\ncenter: yes", "centred-window", "center: yes"),
        ("{lag: 1, fee: 0.0}", "zero-costs", "fee: 0.0"),
    ],
)
def test_other_flaws_cite_their_setting(text, rule, cited):
    [finding] = audit(project(LOAD + "backtest(**cfg)", {"config.yaml": text}))
    span = next(span for span in finding.evidence if span.path == "config.yaml")
    assert error_rules([finding]) == {rule}
    assert text.split("\n")[span.line - 1][span.column : span.end_column] == cited


ANY_FILE = "backtest(**yaml.safe_load(open(sys.argv[1])))"
A_BY_DEFAULT = 'backtest(**yaml.safe_load(open(os.getenv("RUN", "configs/a.yaml"))))'


@pytest.mark.parametrize(
    ("code", "a", "b", "severity"),
    [
        (ANY_FILE, 0, 0, "error"),
        (ANY_FILE, 0, 1, "warning"),
        (ANY_FILE, 1, 0, "warning"),
        (ANY_FILE, 1, 2, None),
        (A_BY_DEFAULT, 0, 1, "error"),
        (A_BY_DEFAULT, 1, 0, "warning"),
        ('backtest(**yaml.safe_load(open("configs/a.yaml")))', 1, 0, None),
    ],
)
def test_a_flaw_that_only_some_files_bring_is_a_warning(code, a, b, severity):
    files = {"configs/a.yaml": f"lag: {a}", "configs/b.yaml": f"lag: {b}"}
    assert verdicts(code, files) == ({(severity, "same-bar-return")} if severity else set())


def test_another_option_of_a_hydra_group_is_a_warning_that_names_it():
    files = {"main": "defaults:\n- run: a", "run/a": "lag: 1", "run/b": "lag: 0"}
    [finding] = audit(project(HYDRA, {f"src/conf/{n}.yaml": t for n, t in files.items()}))
    assert finding.severity == "warning" and "src/conf/run/b.yaml" in finding.notes[0]


@pytest.mark.parametrize(
    "code",
    [
        'if cfg["mode"] == "smooth":\n    backtest(1, center=True)',
        'if not cfg["mode"] in ("plain",):\n    backtest(1, center=True)',
        '{"smooth": lambda: backtest(1, center=True), "plain": lambda: 0}[cfg["mode"]]()',
    ],
)
def test_a_branch_that_the_settings_rule_out_is_a_warning_and_its_trade_counts(code):
    assert verdicts(LOAD + code, {"config.yaml": "mode: smooth"}) == {("error", "centred-window")}
    found, coverage = analysed(project(LOAD + code, {"config.yaml": "mode: plain"}))
    assert [(each.severity, each.rule) for each in found] == [("warning", "centred-window")]
    assert coverage.trades


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "was not found"),
        ("fee: 1\n\tlag: 0", "not valid YAML at line 2"),
        ("lag: 0\n#" + "x" * 100_000, "limit of 100 kB"),
        (BOMB, "limit of 20,000 values"),
        ("&a [*a]", "nested 30 deep"),
    ],
    ids=["missing", "malformed", "large", "aliases", "circular"],
)
def test_a_lag_from_a_file_that_cannot_be_read_is_a_lead(text, cause):
    files = {} if text is None else {"config.yaml": text}
    [lead] = audit(project(LOAD + 'backtest(cfg["lag"])', files))
    assert lead.lead and "config.yaml" in lead.message and cause in lead.message
    assert audit(project(LOAD + 'backtest(1, cfg["fee"])', files)) == []


@pytest.mark.parametrize(
    ("name", "text", "after"),
    [
        ("results/best.json", '{"lag": 0}', ""),
        ("best.json", '{"lag": 0, "sharpe": 2.5}', ""),
        ("spy.json", '{"lag": 0, "2020-01-02": 311.5}', ""),
        ("last.json", '{"lag": 0}', 'json.dump({}, open("last.json", "w"))'),
    ],
)
def test_data_and_results_in_json_are_no_constants(name, text, after):
    assert verdicts(f'backtest(json.load(open("{name}"))["lag"])\n{after}', {name: text}) == set()


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("kind", ["yaml", "toml", "json", "ini"])
def test_a_file_that_windows_saved_is_read_alike(kind, start):
    code, files = LOADERS[kind]
    saved = {name: start + text.replace("\n", "\r\n") for name, text in files.items()}
    assert audit(project(code, saved)) == audit(project(code, files))
