"""SciPy's special functions, callable from compiled code that can be cached."""

import ctypes
from typing import Any

import llvmlite.binding
import numba
from numba.extending import get_cython_function_address
from scipy.special import cython_special

from bayesfdr.errors import ModelError

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


def special(name: str, arguments: int) -> Any:
    """The all-double version of a function. It takes one more argument, which must be 0."""
    wanted = f"double ({'double, ' * arguments}int __pyx_skip_dispatch)".encode()
    for exported, capsule in cython_special.__pyx_capi__.items():
        # Cython exports a function once for each type, as __pyx_fuse_0name, __pyx_fuse_1name and so on.
        plain = exported.removeprefix("__pyx_fuse_").lstrip("0123456789_")
        if plain == name and _capsule_name(capsule) == wanted:
            address = get_cython_function_address(cython_special.__name__, exported)
            llvmlite.binding.add_symbol(f"bayesfdr_{name}", address)
            signature = numba.float64(*[numba.float64] * arguments, numba.intc)
            return numba.types.ExternalFunction(f"bayesfdr_{name}", signature)
    raise ModelError(f"The model applies {name} to a per-gene latent, and that function cannot be compiled.")
