"""The first variation of each case of plant life. benchmarks/plant_life.py runs them all."""

import pytest

from harness.plant_cases import CASES


@pytest.mark.parametrize("title", CASES)
def test_case(data, title):
    case, variations = CASES[title]
    is_right, result = case(data, *variations[0])
    assert is_right, result
