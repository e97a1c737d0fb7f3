import pytest

from bayesfdr.engine.compile.kernel import Kernel
from tests.engine import interpreter


@pytest.fixture
def interpreted(monkeypatch):
    """Kernels run in NumPy, and are not compiled."""
    monkeypatch.setattr(Kernel, "function", property(interpreter.function))
