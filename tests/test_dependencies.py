import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def canonical(name):
    return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(canonical, project["dependencies"] + extras["anndata"] + extras["dask"]))
    declared.add("distributed")  # as dask[distributed]
    imported = set()
    for path in [*ROOT.glob("bayesfdr/**/*.py"), *ROOT.glob("models/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    sources = packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"bayesfdr"}
    assert {
        name for name in foreign if not declared & set(map(canonical, sources.get(name, [name])))
    } == set()
