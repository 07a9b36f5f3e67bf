import pytest

from harness.served import Unserved


@pytest.fixture
def fleet(tmp_path):
    unserved = Unserved(tmp_path)
    yield unserved
    unserved.store.close()
