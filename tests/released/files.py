"""Where the released files lie, for the tests that start from one."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent
RECORD = FOLDER / "calibration/audit-calibration.json"
LOG = FOLDER / "calibration/log.jsonl"
ARTEFACT = FOLDER / "fincad/artefact.json"


def baseline_of(*modules):
    """The released baseline, with these modules' entries alone."""
    stored = json.loads((FOLDER / "baseline/audit-backtests-baseline.json").read_text())
    return json.dumps(stored | {"modules": {m: stored["modules"][m] for m in modules}}, indent=2)
