import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

plt.switch_backend("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
