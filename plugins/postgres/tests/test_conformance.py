from loopx_core.testing.machine import check_store
from loopx_core.testing.stores import StoreConformance


class TestPostgreSQL(StoreConformance):
    pass


def test_the_kernel_agrees_with_a_model_of_its_rules(store_url, tmp_path):
    check_store(store_url, tmp_path, examples=12)
