# limma's tests of gene sets, for many experiments in one process.
# Usage: Rscript peers.R FOLDER COUNT. Experiment k is k.bin: its sizes, log2 values, design (tested column last),
# and the sets' members as pairs. Writes k.out, the p-values by method and set; prints camera's CPU seconds,
# and with a third argument those of ids2indices, by which limma finds the members by name.
args <- commandArgs(TRUE)
methods <- list(
  camera = function(y, sets, design) limma::camera(y, sets, design, inter.gene.cor = NA, trend.var = TRUE, sort = FALSE),
  fry = function(y, sets, design) limma::fry(y, sets, design, sort = "none"),
  preranked = function(y, sets, design) {
    t <- limma::eBayes(limma::lmFit(y, design), trend = TRUE)$t[, ncol(design)]
    limma::cameraPR(t, sets, inter.gene.cor = 0, sort = FALSE)
  }
)
invisible(loadNamespace("limma"))
if (length(args) > 2) methods <- methods["camera"]
seconds <- 0
for (k in seq_len(as.integer(args[2]))) {
  file <- file(file.path(args[1], paste0(k, ".bin")), "rb")
  sizes <- readBin(file, "double", 6)
  parts <- lapply(c(1, 3, 5), function(i) matrix(readBin(file, "double", sizes[i] * sizes[i + 1]), sizes[i], byrow = TRUE))
  close(file)
  sets <- split(as.integer(parts[[3]][, 2]) + 1L, as.integer(parts[[3]][, 1]))
  p <- list()
  for (name in names(methods)) {
    time <- system.time(p[[name]] <- methods[[name]](parts[[1]], sets, parts[[2]])$PValue, gcFirst = FALSE)
    seconds <- seconds + (name == "camera") * sum(time[1:2])
  }
  writeBin(unlist(p, use.names = FALSE), file.path(args[1], paste0(k, ".out")))
}
if (length(args) > 2) {
  ids <- paste0("G", seq_len(nrow(parts[[1]])))
  named <- lapply(sets, function(rows) ids[rows])
  seconds <- c(seconds, sum(system.time(limma::ids2indices(named, ids))[1:2]))
}
cat(seconds, "\n")
