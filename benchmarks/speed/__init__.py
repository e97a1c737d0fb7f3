"""Time every feature, through Python and through the command, beside the peers in the same run.

    BAYESFDR_DATA=... python -m benchmarks.speed [PART ...]

Prints one Markdown table for each part, for docs/speed.md. The peers need R with samr, limma, edgeR, DESeq2 and qvalue.
Run it on a quiet machine. A part is a function that yields rows; its docstring introduces its table.
"""
