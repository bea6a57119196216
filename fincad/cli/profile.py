"""`fincad profile`"""

import argparse
import warnings

from fincad.cli.display import printable
from fincad.cli.fitting import add_fitting, load_returns, open_artefact
from fincad.errors import FinCADWarning


def configure(parser: argparse.ArgumentParser) -> None:
    add_fitting(parser)


def run(options: argparse.Namespace) -> int:
    subjects = list(load_returns(options))

    from fincad.discovery.profile import profile

    cad, artefact = open_artefact(options)
    measured = profile(cad, subjects, options.seed)
    artefact = artefact.model_copy(update={"profile": measured})
    artefact.write(options.artefact)
    first, *_, last = measured.out_of_sample_dates
    if cad.cutoff is None:
        notice = (
            f"no --cutoff: taking {first} to {last} as unseen by the model. "
            "Nothing forces the strength to 0 on dates that it cannot know"
        )
        warnings.warn(notice, FinCADWarning, stacklevel=1)
    if options.format == "json":
        print(artefact.model_dump_json(indent=2))
        return 0
    print(
        f"delta_range {measured.delta_range:.4f}  mean entropy {measured.in_sample_entropy:.3f}  "
        f"{measured.in_sample_probes} probes in sample"
    )
    print(
        f"sigma_ref   {measured.sigma_ref:.4f}  mean entropy {measured.out_of_sample_entropy:.3f}  "
        f"{measured.out_of_sample_probes} probes from {first} to {last}"
    )
    if measured.out_of_sample_entropy <= measured.in_sample_entropy:
        print("The model is as sure of dates that it never saw: its confidence may not be memory.")
    print(printable(f"Wrote {options.artefact}"))
    return 0
