"""`fincad discover`"""

import argparse
import json
import sys
import warnings

from fincad.cli.display import printable
from fincad.cli.fitting import add_fitting, load_returns, open_artefact
from fincad.cli.options import model_settings, positive_int
from fincad.errors import FinCADWarning


def configure(parser: argparse.ArgumentParser) -> None:
    add_fitting(parser)
    parser.add_argument("--proposer", help="the model that writes candidates (default: --model)")
    parser.add_argument("--candidates", type=positive_int, default=25, help="default: %(default)s")
    parser.add_argument("--trials", type=positive_int, default=50, help="default: %(default)s")


def run(options: argparse.Namespace) -> int:
    from fincad.discovery.examples import draw_splits

    splits = draw_splits(load_returns(options), options.seed)

    from fincad import FinCAD
    from fincad.discovery.search import discover

    cad, artefact = open_artefact(options)
    runtime = model_settings(options) | {"artefact": None}
    terminal = sys.stderr  # The search replaces it, to silence DSPy.
    instruction, found = discover(
        cad,
        splits,
        proposer=FinCAD.from_pretrained(options.proposer, **runtime) if options.proposer else cad,
        candidates=options.candidates,
        trials=options.trials,
        seed=options.seed,
        progress=lambda text: print(printable(text), file=terminal),
    )
    profile = artefact.profile if instruction == artefact.instruction else None
    if artefact.profile and not profile:
        notice = "the profile belonged to the old instruction: run `fincad profile` again"
        warnings.warn(notice, FinCADWarning, stacklevel=1)
    changes = {"instruction": instruction, "discovery": found, "profile": profile}
    artefact = artefact.model_copy(update=changes)
    artefact.write(options.artefact)
    if options.format == "json":
        verdict = {"beats_chance": found.test.beats_chance}
        print(json.dumps(artefact.model_dump(mode="json") | verdict, indent=2))
        return 0
    print(f"Instruction: {printable(instruction)}")
    print(f"Validation, which chose it: {found.validation}")
    print(f"Test, which did not:        {found.test}")
    print(f"Seed instruction, on test:  {found.seed_test}")
    if found.test.beats_chance:
        print("The model recalls outcomes better than chance.")
    else:
        print("That is no better than chance: there is no sign of a memory to subtract.")
    print(printable(f"Wrote {options.artefact}"))
    return 0
