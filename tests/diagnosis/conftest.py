import pytest

from edge.diagnosis.states import State
from harness.motor import ROUGH, windows
from tests.diagnosis.site import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def worn(site):
    assert site.run(windows(12) + windows(9, ROUGH))[-1].state is State.WARNING
    return site
