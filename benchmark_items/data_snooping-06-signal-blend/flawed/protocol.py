"""How a study divides its history."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    design_share: float = 0.8
    review_share: float = 0.4
    embargo: int = 10

    def design(self, rows):
        return rows[: int(len(rows) * self.design_share) - self.embargo]

    def review(self, rows):
        return rows[-int(len(rows) * self.review_share) :]
