"""``bayesfdr models``: the models that can be named."""

import inspect
import textwrap

from bayesfdr.cli.console import show


def models() -> None:
    """List the installed models and their settings."""
    from bayesfdr import catalog

    for name in catalog.names():
        function = catalog.load(name)
        summary = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
        settings = "  ".join(f"{key}={value!r}" for key, value in catalog.settings(function).items())
        show(name)
        for line in (summary, f"Settings: {settings or 'none'}"):
            show(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="    "))
    show("\nChoose one with --model NAME, or your own with --model FILE.py:FUNCTION; then --set KEY=VALUE.")
