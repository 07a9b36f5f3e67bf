import re

import pytest

from spallwatch.cli import EDGE_COMMANDS, FLEET_COMMANDS, TRAINER_COMMANDS


@pytest.mark.parametrize("name", EDGE_COMMANDS | FLEET_COMMANDS | TRAINER_COMMANDS)
def test_help_names_the_value_of_each_option_and_not_its_type(spallwatch, name):
    text = spallwatch(name, "--help").stdout
    assert text.startswith(f"Usage: spallwatch {name}")
    assert not re.findall(r"--\S+ (?:<[^|>]+>|INTEGER|FLOAT|PATH)", text)
