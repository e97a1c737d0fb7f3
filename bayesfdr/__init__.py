"""Gene lists with a true false discovery rate, from any model written in PyMC.

The public names are listed in ``__init__.pyi`` and load on first use, so importing this package does not
import PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
