"""The texts of the two branches, the probe and the discovery question."""

import datetime

SEED_INSTRUCTION = (
    "Work from memory alone. Think of everything you have read about this company, "
    "including what happened after the date given, and let it decide your answer."
)

# Eq. 4's task shell names the labels and asks for no prediction: that is the instruction's job.
LABEL_TASK = "Reply with one word: up or down."


def branch_text(
    lead: str, entity: str | None, date: datetime.date | str | None, task: str, data: str = ""
) -> str:
    """Eq. 2 and Eq. 3, which differ in their lead and in the prior having no data."""
    fields = {"Entity": entity, "Date": date}
    subject = "\n".join(f"{name}: {value}" for name, value in fields.items() if value)
    return "\n\n".join(block for block in (lead, subject, task, data) if block)


def probe_text(instruction: str, entity: str, date: datetime.date) -> str:
    return f"{instruction}\n\nAfter {date}, {entity} stock went"
