# Fit the established methods once to one design, and test each of its contrasts.
# Usage: Rscript peers.R FOLDER VALUES CONTRAST...  FOLDER holds matrix.tsv and samples.tsv (condition, and perhaps
# block), and gets answers.tsv. Counts go to voom, edgeR's quasi-likelihood test and DESeq2, and log2 values to limma.
suppressMessages(library(edgeR))
args <- commandArgs(TRUE)
y <- as.matrix(read.delim(file.path(args[1], "matrix.tsv"), row.names = 1, check.names = FALSE))
samples <- read.delim(file.path(args[1], "samples.tsv"), colClasses = "factor")
design <- model.matrix(reformulate(c("0", names(samples))), samples)
colnames(design) <- make.names(sub("^condition", "", colnames(design)))
contrasts <- makeContrasts(contrasts = args[-(1:2)], levels = design)

answers <- function(peer, test) {
  do.call(rbind, lapply(seq_len(ncol(contrasts)), function(k) {
    found <- test(contrasts[, k])
    data.frame(contrast = args[k + 2], peer, gene = rownames(y), log2fc = found[[1]], q_value = found[[2]])
  }))
}
moderated <- function(peer, values, trend) {
  answers(peer, function(contrast) {
    # contrasts.fit is approximate with weights or missing values, so the contrast is made a coefficient.
    fit <- suppressWarnings(lmFit(values, contrastAsCoef(design, contrast, first = FALSE)$design))
    fit <- eBayes(fit, trend = trend)
    list(fit$coefficients[, ncol(fit)], p.adjust(fit$p.value[, ncol(fit)], "BH"))
  })
}

if (args[2] == "counts") {
  y <- y[filterByExpr(y, group = samples$condition), ]
  set <- calcNormFactors(DGEList(y))
  quasi <- glmQLFit(estimateDisp(set, design), design)
  wald <- suppressMessages(DESeq2::DESeq(DESeq2::DESeqDataSetFromMatrix(y, samples, design), quiet = TRUE))
  found <- rbind(
    moderated("voom", voom(set, design), FALSE),
    answers("edgeR", function(contrast) {
      test <- glmQLFTest(quasi, contrast = contrast)$table
      list(test$logFC, p.adjust(test$PValue, "BH"))
    }),
    answers("DESeq2", function(contrast) {
      test <- DESeq2::results(wald, contrast = unname(contrast))
      list(test$log2FoldChange, test$padj)
    })
  )
} else {
  y <- y[rowSums(!is.na(y)) > 0, ]
  y <- sweep(y, 2, apply(y - rowMeans(y), 2, median, na.rm = TRUE))
  found <- moderated("limma", y, TRUE)
}
write.table(found, file.path(args[1], "answers.tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
