# Run one established method on a matrix and a sample sheet (the first sample's condition is the control).
# Usage: Rscript peers.R METHOD MATRIX SAMPLES OUT. Writes gene, statistic, p_value, q_value; prints seconds.
# limma and sam take log2 values; edger and deseq2 take counts.
# Debian: r-bioc-limma r-cran-samr r-bioc-edger r-bioc-deseq2
args <- commandArgs(TRUE)
samples <- read.delim(args[3], colClasses = "character")
y <- as.matrix(read.delim(args[2], row.names = 1, check.names = FALSE))[, samples$sample]
treated <- as.integer(samples$condition != samples$condition[1])
# A column `block` of the sheet enters the design.
factors <- data.frame(treated = factor(treated))
factors$block <- if (!is.null(samples$block)) factor(samples$block)
terms <- reformulate(rev(names(factors)))
design <- model.matrix(reformulate(names(factors)), factors)

adjusted <- function(statistic, p) list(statistic, p, p.adjust(p, "BH"))
moderated <- function(values) {
  fit <- limma::eBayes(limma::lmFit(values, design))
  adjusted(fit$t[, 2], fit$p.value[, 2])
}
normalised <- function() edgeR::calcNormFactors(edgeR::DGEList(y))
methods <- list(
  limma = function() moderated(y),
  sam = function() {
    input <- list(x = y, y = treated + 1, logged2 = TRUE)
    capture.output(fit <- samr::samr(input, resp.type = "Two class unpaired", nperms = 100, random.seed = 1))
    list(fit$tt, NA, NA)
  },
  edger = function() {
    fit <- edgeR::glmQLFit(edgeR::estimateDisp(normalised(), design), design)
    test <- edgeR::glmQLFTest(fit, coef = 2)$table
    adjusted(sign(test$logFC) * sqrt(pmax(test$F, 0)), test$PValue)
  },
  deseq2 = function() {
    set <- DESeq2::DESeqDataSetFromMatrix(y, factors, terms)
    test <- DESeq2::results(DESeq2::DESeq(set, quiet = TRUE))
    list(test$stat, test$pvalue, test$padj)
  }
)

package <- c(limma = "limma", sam = "samr", edger = "edgeR", deseq2 = "DESeq2")[[args[1]]]
invisible(suppressMessages(loadNamespace(package)))
seconds <- system.time(result <- suppressMessages(methods[[args[1]]]()))[["elapsed"]]
names(result) <- c("statistic", "p_value", "q_value")
write.table(data.frame(gene = rownames(y), result), args[4], sep = "\t", quote = FALSE, row.names = FALSE)
cat(seconds, "\n")
