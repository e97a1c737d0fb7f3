"""Put a template, its scripts and the libraries that they use into one file that can load nothing else."""

import base64
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from bayesfdr.errors import BayesFDRError
from bayesfdr.output.atomic import PathLike, replacing
from bayesfdr.output.page.payload import pack

HERE = Path(__file__).parent
SCRIPTS = (
    "base",
    "address",
    "search",
    "table",
    "charts",
    "names",
    "sets",
)  # that every page has, before its own
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    optimized=False,  # which would take longer than it saves
)


def write_page(name: str, path: PathLike, **content: Any) -> None:
    """Write the page whose template and script have this name. Whatever is in `content` is escaped."""
    script = "\n".join((HERE / f"{part}.js").read_text("utf-8") for part in (*SCRIPTS, name))
    page = _TEMPLATES.get_template(f"{name}.html").render(
        content,
        style=(HERE / "page.css").read_text("utf-8"),
        libraries=_libraries(),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", newline="\n")


@cache
def _libraries() -> str:
    bokeh = [_shipped("bokeh", f"server/static/js/{part}.min.js") for part in ("bokeh", "bokeh-api")]
    return pack({"bokeh": ";\n".join(bokeh), "datatables": _shipped("itables", "html/dt_bundle.js")})


def _shipped(package: str, file: str) -> str:
    """A file of a package that is not imported, because that would take longer than the whole report."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise BayesFDRError(f"The report needs the package {package}. Install it with: pip install {package}")
    return (Path(spec.origin).parent / file).read_text("utf-8")
