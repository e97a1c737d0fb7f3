# The q-values of voom, edgeR (quasi-likelihood) and DESeq2, each with its usual normalisation.
# Each argument is a CSV file of counts whose first row is the condition; FILE.q is written beside it.
suppressMessages({
  library(edgeR)
  library(DESeq2)
})
for (file in commandArgs(TRUE)) {
  cells <- as.matrix(read.csv(file, header = FALSE))
  treated <- factor(cells[1, ])
  counts <- cells[-1, ]
  design <- model.matrix(~treated)
  scaled <- calcNormFactors(DGEList(counts))
  voomed <- eBayes(lmFit(voom(scaled, design), design))
  quasi <- glmQLFTest(glmQLFit(estimateDisp(scaled, design), design), coef = 2)
  set <- DESeq(DESeqDataSetFromMatrix(counts, data.frame(treated), ~treated), quiet = TRUE)
  q <- data.frame(
    voom = p.adjust(voomed$p.value[, 2], "BH"),
    edgeR = p.adjust(quasi$table$PValue, "BH"),
    DESeq2 = results(set)$padj
  )
  write.csv(q, paste0(file, ".q"), row.names = FALSE)
}
