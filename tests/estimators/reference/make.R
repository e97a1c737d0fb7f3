# Simulates p-values and stores what R makes of them. Run in this folder: Rscript make.R
suppressMessages(library(qvalue))
set.seed(1)
smooth <- 2 * pnorm(-abs(rnorm(600, rep(c(0, 2.5), c(420, 180)))))
sets <- list(smooth = smooth, tied = ceiling(smooth * 200) / 200, flat = runif(600))

splosh <- function(p) {
  rounded <- round(p, 3)
  u <- sort(unique(rounded))
  cdf <- ((rank(rounded) - 0.5) / length(p))[match(u, rounded)]
  if (u[1] > 0) { u <- c(0, u); cdf <- c(0, cdf) }
  if (max(u) < 1) { u <- c(u, 1); cdf <- c(cdf, 1) }
  x <- asin(head(cdf, -1) + cdf[-1] - 1)
  y <- log(diff(cdf) / diff(u))
  f <- exp(predict(loess(y ~ x, surface = "direct"), data.frame(x = asin(2 * cdf - 1))))
  min(approx(u, f, p)$y) / sum(diff(u) * (head(f, -1) + f[-1]) / 2)
}
lbe <- function(p) {
  a <- uniroot(function(a) sqrt((gamma(2 * a + 1) / gamma(a + 1)^2 - 1) / length(p)) - 0.05, c(0.3, 25), tol = 1e-12)$root
  a <- max(a, 1)
  mean((-log(1 - ifelse(p == 1, 1 - 0.5 / length(p), p)))^a) / gamma(a + 1)
}

rows <- do.call(rbind, lapply(names(sets), function(set) {
  p <- sets[[set]]
  fit <- qvalue(p)
  data.frame(set, p = sprintf("%.17g", p), signif(data.frame(
    q = fit$qvalues, pfdr = qvalue(p, pfdr = TRUE)$qvalues, lfdr = fit$lfdr,
    bh = p.adjust(p, "BH"), by = p.adjust(p, "BY")), 9))
}))
write.csv(rows, gzfile("tests.csv.gz"), row.names = FALSE, quote = FALSE)
write.csv(t(sapply(sets, function(p) c(
  smoother = pi0est(p)$pi0, bootstrap = pi0est(p, pi0.method = "bootstrap")$pi0,
  fixed = pi0est(p, lambda = 0.5)$pi0, mean = min(1, 2 * mean(p)), splosh = min(1, splosh(p)),
  lbe = min(1, lbe(p)), own_grid = pi0est(p, lambda = c(0, 0.1, 0.25, 0.5, 0.625, 0.75, 0.875))$pi0
))), "pi0.csv")
writeLines(c(R.version.string, paste("qvalue", packageVersion("qvalue"))), "versions.txt")
