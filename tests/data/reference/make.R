# Simulates a factorial experiment and stores limma's estimates under each design. Run in this folder: Rscript make.R
suppressMessages(library(limma))
set.seed(1)
genes <- 120
mouse <- factor(rep(letters[1:8], c(2, 3, 2, 3, 2, 3, 2, 3)))
n <- length(mouse)
genotype <- factor(ifelse(as.integer(mouse) > 4, "KO", "WT"), c("WT", "KO"))
drug <- factor(rep(c("none", "dex"), n / 2), c("none", "dex"))
batch <- factor(rep_len(c("x", "y", "z"), n))
age <- round(runif(n, 20, 80))
condition <- factor(paste(genotype, drug, sep = "_"))
terms <- scale(model.matrix(~ batch + age + genotype * drug)[, -1])
noise <- matrix(rnorm(genes * n), genes) + matrix(rnorm(genes * 8), genes)[, mouse]
logs <- runif(genes, 6, 11) + matrix(rnorm(genes * ncol(terms), 0, 0.2), genes) %*% t(terms) +
  noise * sqrt(0.3 / rchisq(genes, 6))
depth <- round(runif(n, 0.5, 2), 2)
counts <- matrix(rpois(genes * n, t(t(2^logs) * depth)), genes)
logs <- round(logs, 3)
scales <- list(log2 = logs, counts = log2(t(t(counts + 0.5) / depth * exp(mean(log(depth))))))

answers <- NULL
for (values in names(scales)) {
  y <- scales[[values]]
  keep <- function(name, fit, coefficients) {
    fit <- eBayes(fit, trend = values == "counts")
    for (k in coefficients) {
      answers <<- rbind(answers, data.frame(values, design = name, log2fc = fit$coefficients[, k],
                                            se = fit$stdev.unscaled[, k] * sqrt(fit$s2.post)))
    }
  }
  repeated <- function(design) {
    lmFit(y, design, block = mouse, correlation = duplicateCorrelation(y, design, block = mouse)$consensus)
  }
  means <- model.matrix(~ 0 + condition + batch)
  colnames(means)[1:4] <- levels(condition)
  contrast <- function(text) contrasts.fit(lmFit(y, means), makeContrasts(contrasts = text, levels = means))
  keep("pairwise", contrast("KO_dex - WT_dex"), 1)
  keep("differences", contrast("(KO_dex - KO_none) - (WT_dex - WT_none)"), 1)
  keep("mean", contrast("(KO_dex + KO_none)/2 - WT_none"), 1)
  keep("interaction", lmFit(y, model.matrix(~ batch + genotype * drug)), "genotypeKO:drugdex")
  keep("margin", lmFit(y, model.matrix(~ genotype * drug)), "genotypeKO")
  keep("slope", lmFit(y, model.matrix(~ genotype + age)), "age")
  keep("joint", lmFit(y, model.matrix(~ drug + batch)), c("batchy", "batchz"))
  keep("curve", lmFit(y, model.matrix(~ drug + splines::bs(age, df = 4))), 3:6)
  keep("pairs", lmFit(y, model.matrix(~ drug + mouse)), "drugdex")
  keep("nested", repeated(model.matrix(~ drug + genotype)), "genotypeKO")
  keep("spanning", repeated(model.matrix(~ drug + genotype)), "drugdex")
}
answers[3:4] <- signif(answers[3:4], 7)
write.csv(answers, gzfile("answers.csv.gz"), row.names = FALSE)
write.csv(data.frame(log2 = logs, counts = counts), gzfile("values.csv.gz"), row.names = FALSE)
write.csv(data.frame(sample = 1:n, condition, genotype, drug, batch, age, mouse, depth), "samples.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("limma", packageVersion("limma"))), "versions.txt")
