"""Put a template, its scripts and the libraries that they use into one file that can load nothing else."""

import base64
import hashlib
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from bayesfdr.errors import BayesFDRError
from bayesfdr.output.atomic import PathLike, replacing

HERE = Path(__file__).parent
SCRIPTS = ("base", "address", "search", "table", "charts", "names")  # that every page has, before its own


def write_page(name: str, path: PathLike, **content: Any) -> None:
    """Write the page whose template and script have this name. Whatever is in `content` is escaped."""
    bokeh = [_shipped("bokeh", f"server/static/js/{part}.min.js") for part in ("bokeh", "bokeh-api")]
    own = "\n".join((HERE / f"{part}.js").read_text("utf-8") for part in (*SCRIPTS, name))
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in (*bokeh, own))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        optimized=False,  # each template is rendered once
    )
    page = environment.get_template(f"{name}.html").render(
        content,
        style=(HERE / "page.css").read_text("utf-8"),
        bokeh=bokeh,
        # This is a module, and holds text that would end a script element; so it is imported from a string.
        datatables=json.dumps(_shipped("itables", "html/dt_bundle.js")).replace("<", r"\u003c"),
        script=own,
        allowed=" ".join(f"'sha256-{digest}'" for digest in hashes),
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", newline="\n")


def _shipped(package: str, file: str) -> str:
    """A file of a package that is not imported, because that would take longer than the whole report."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise BayesFDRError(f"The report needs the package {package}. Install it with: pip install {package}")
    return (Path(spec.origin).parent / file).read_text("utf-8")
