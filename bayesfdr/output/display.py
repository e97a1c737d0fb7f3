"""The result of an analysis, which displays as its answer and checks."""

import html

import xarray as xr

_GROUPS = {"experiment", "scores", "significance"}


class Analysis(xr.DataTree):
    """A DataTree in every other way. A part of one displays as xarray would show it."""

    __slots__ = ()

    def _summary(self) -> str | None:
        from bayesfdr.output.text.summary import text

        if not self.children.keys() >= _GROUPS:
            return None
        sizes = self["significance"].sizes
        return text(self) if sizes.get("gene") == sizes.get("list_length", 0) else None

    def __repr__(self) -> str:  # type: ignore[override]
        summary = self._summary()
        return f"{summary}\n\nGroups: {', '.join(self.children)}" if summary else super().__repr__()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        tree = super()._repr_html_()
        if not (summary := self._summary()):
            return tree
        return (
            f'<pre style="white-space: pre-wrap">{html.escape(summary)}</pre>'
            f"<details><summary>Groups</summary>{tree}</details>"
        )
