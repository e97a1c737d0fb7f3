# Simulates an experiment and stores what limma and samr make of it. Run in this folder: Rscript make.R
suppressMessages({ library(limma); library(samr) })
set.seed(1)
genes <- 600
treated <- rep(0:1, each = 5)
block <- factor(rep(1:5, 2))
age <- round(rnorm(10) + treated, 2)
level <- runif(genes, 4, 12)
noise <- sqrt(3 / rchisq(genes, 6)) * exp(-level / 6)
effect <- rnorm(genes) * (runif(genes) < 0.2)
y <- round(level + outer(effect, treated) + noise * matrix(rnorm(genes * 10), genes), 4)
present <- matrix(runif(genes * 10) > 0.12, genes)
present[, c(1, 2, 6, 7)] <- TRUE
holed <- ifelse(present, y, NA)
# Variances that differ less than chance would have them: the prior's df is infinite.
within <- t(scale(resid(lm(t(y) ~ treated))))
even <- round(level + outer(effect, treated) + within * runif(genes, 0.9, 1.1), 4)

moderate <- function(name, y, design, trend = FALSE) {
  fit <- suppressWarnings(eBayes(lmFit(y, design), trend = trend))
  columns <- data.frame(fit$t[, 2], fit$p.value[, 2], fit$lods[, 2],
                        fit$coefficients[, 2] / fit$stdev.unscaled[, 2] / fit$sigma)
  setNames(columns, paste(name, c("t", "p", "b", "student"), sep = "_"))
}
significance <- function(name, y, labels, type) {
  capture.output(fit <- samr(list(x = y, y = labels, logged2 = TRUE), resp.type = type, nperms = 2))
  setNames(data.frame(fit$tt, unname(fit$s0)), paste(name, c("sam", "s0"), sep = "_"))
}
plain <- model.matrix(~treated)
answers <- cbind(
  moderate("plain", y, plain), moderate("trend", y, plain, TRUE),
  moderate("pairs", y, model.matrix(~ treated + block)), moderate("age", y, model.matrix(~ treated + age)),
  moderate("holed", holed, plain), moderate("holed_trend", holed, plain, TRUE),
  moderate("holed_pairs", holed, model.matrix(~ treated + block)),
  moderate("even", even, plain), moderate("even_trend", even, plain, TRUE),
  significance("plain", y, treated + 1, "Two class unpaired"),
  significance("pairs", y, c(-(1:5), 1:5), "Two class paired"),
  significance("few", y[1:200, ], treated + 1, "Two class unpaired"))
write.csv(signif(answers, 8), gzfile("answers.csv.gz"), row.names = FALSE)
write.csv(data.frame(y = y, holed = holed, even = even), gzfile("values.csv.gz"), row.names = FALSE)
write.csv(data.frame(treated, block, age), "samples.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("limma", packageVersion("limma")), paste("samr", packageVersion("samr"))),
           "versions.txt")
