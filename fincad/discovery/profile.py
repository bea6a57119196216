"""Section 3.2: the spread of a model's confidence, inside and outside its training period."""

import datetime
import random
from collections.abc import Sequence
from statistics import fmean, pstdev

from fincad.api import FinCAD
from fincad.artefact import Profile
from fincad.discovery.examples import quarter_ends
from fincad.errors import FinCADError
from fincad.probing import Subject
from fincad.strength import binary_entropy

_IN_SAMPLE_PROBES = 400
_ASSUMED_CUTOFF = datetime.date(2024, 12, 31)
_SMALLEST_SPREAD = 1e-9


def profile(cad: FinCAD, subjects: Sequence[Subject], seed: int) -> Profile:
    """Probe a random draw of `subjects`, and their entities on four dates after the cutoff."""
    cutoff = cad.cutoff or _ASSUMED_CUTOFF
    seen = [subject for subject in subjects if subject[1] <= cutoff]
    if len(seen) < 2:
        raise FinCADError(f"the prices cover fewer than two quarters of the period, up to {cutoff}")
    seen = random.Random(seed).sample(seen, min(len(seen), _IN_SAMPLE_PROBES))
    later = quarter_ends(cutoff + datetime.timedelta(1), cutoff + datetime.timedelta(400))[:4]
    unseen = [(entity, date) for entity in sorted({entity for entity, _ in seen}) for date in later]
    inside, outside = (list(map(binary_entropy, cad.prober.p_up(part))) for part in (seen, unseen))
    if min(pstdev(inside), pstdev(outside)) < _SMALLEST_SPREAD:
        raise FinCADError("the model is equally sure on every date, so it cannot be profiled")
    return Profile(
        sigma_ref=pstdev(outside),
        delta_range=pstdev(inside),
        in_sample_entropy=fmean(inside),
        out_of_sample_entropy=fmean(outside),
        in_sample_probes=len(inside),
        out_of_sample_probes=len(outside),
        out_of_sample_dates=tuple(later),
        dtype=cad.prober.dtype,
    )
