"""What each figure shows, as plain data. `plots` draws it with matplotlib, and the report in the browser."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["plots"])
