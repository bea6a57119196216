import pytest

from fincad.strength import EntityStatistics, StrengthRule, binary_entropy


@pytest.mark.parametrize(("p", "bits"), [(0, 0), (1, 0), (0.5, 1), (0.25, 0.811278)])
def test_binary_entropy(p, bits):
    assert binary_entropy(p) == pytest.approx(bits)


def test_the_spread_is_the_populations():
    assert EntityStatistics.of([0.25, 0.75]) == EntityStatistics(mean=0.5, sigma=0.25)


@pytest.mark.parametrize(
    ("entropy", "sigma", "expected"),
    [
        (0.85, 0.04, 0.75),  # 3 x (0.04 / 0.08) x (0.05 / 0.10)
        (0.85, 0.50, 1.5),  # the date variance counts up to 1
        (0.78, 0.08, 3.6),  # the excess confidence counts beyond 1
        (0.10, 0.08, 4.0),  # the cap
        (0.95, 0.08, 0.0),  # less sure than usual
        (0.10, 0.00, 0.0),  # as sure on every date: a view of the brand, not a memory
    ],
)
def test_equation_13(entropy, sigma, expected):
    assert StrengthRule()(entropy, EntityStatistics(0.9, sigma)) == pytest.approx(expected)
