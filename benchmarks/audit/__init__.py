"""Every sensible contrast of the public experiments, beside limma or voom, edgeR and DESeq2."""
