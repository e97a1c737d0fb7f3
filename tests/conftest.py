import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.inputs"]

sys.setrecursionlimit(10_000)  # as importing PyMC does, which Hypothesis objects to in the middle of a test
gc.set_threshold(50_000)  # compiling makes a great many objects, and the default would search them too often
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. Tests that need it skip without it, except in CI."""
    if folder := os.environ.get("BAYESFDR_DATA"):
        return Path(folder).resolve()
    if os.environ.get("CI"):
        pytest.fail("CI must set BAYESFDR_DATA")
    pytest.skip("BAYESFDR_DATA is not set")
