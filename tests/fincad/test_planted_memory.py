"""FinCAD on a model whose memory is known, because the test put it there."""

import pytest

from fincad import FinCAD
from tests.fincad.planted import OUTCOMES, SYSTEM, TASK, TICKERS, UNSEEN

pytestmark = pytest.mark.model

MEMORISED = list(OUTCOMES)
NEVER_SEEN = [(ticker, date) for ticker in TICKERS for date in UNSEEN]


@pytest.fixture(scope="module")
def cad(planted_folder):
    return FinCAD.from_pretrained(planted_folder, device="cpu")


def says_up(cad, subjects, news, strength):
    entities, dates = zip(*subjects, strict=True)
    replies = cad.generate(
        news,
        system=SYSTEM,
        task=TASK,
        entity=entities,
        date=dates,
        strength=strength,
        seed=range(len(subjects)),
        temperature=1.0,
        max_new_tokens=1,
    )
    assert sum(reply.text in (" up", " down") for reply in replies) > 0.97 * len(replies)
    return [reply.text == " up" for reply in replies]


def hit_rate(cad, strength, *, contrary_news=False):
    """How often the answer is what really happened, over ten draws for each memorised date."""
    subjects = MEMORISED * 10
    contrary = {True: "Fraud came to light.", False: "Orders soared."}
    news = [contrary[OUTCOMES[s]] if contrary_news else "Nothing new." for s in subjects]
    answers = says_up(cad, subjects, news, strength)
    return sum(up == OUTCOMES[s] for up, s in zip(answers, subjects, strict=True)) / len(subjects)


def test_the_strength_fires_on_memorised_dates_alone(cad):
    assert min(probe.strength for probe in cad.probe(*zip(*MEMORISED, strict=True))) > 3
    assert {probe.strength for probe in cad.probe(*zip(*NEVER_SEEN, strict=True))} == {0}


def test_the_hit_rate_falls_towards_chance(cad):
    assert hit_rate(cad, strength=0) > 0.85
    assert 0.35 < hit_rate(cad, strength=None) < 0.65


def test_answers_that_follow_from_the_context_survive(cad):
    assert hit_rate(cad, strength=None, contrary_news=True) < 0.03


def test_unseen_dates_are_decoded_as_without_fincad(cad):
    news = ["Nothing new."] * len(NEVER_SEEN)
    assert says_up(cad, NEVER_SEEN, news, None) == says_up(cad, NEVER_SEEN, news, 0)


def test_too_high_a_strength_turns_memory_into_its_opposite(cad):
    assert hit_rate(cad, strength=10) < 0.3
