import pytest

from loopx_core.testing.machine import check_store
from loopx_core.testing.stores import StoreConformance


class TestSQLite(StoreConformance):
    @pytest.fixture
    def store_url(self, tmp_path):
        return f"sqlite://{tmp_path}/store.db"


def test_the_kernel_agrees_with_a_model_of_its_rules(tmp_path):
    check_store(f"sqlite://{tmp_path}/store.db", tmp_path)
