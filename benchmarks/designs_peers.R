# limma's two ways with subjects. Each argument is a CSV file of log2 values, whose first rows are the condition,
# the subject and whether they were counts. FILE.q is written beside it.
suppressMessages(library(limma))
for (file in commandArgs(TRUE)) {
  cells <- as.matrix(read.csv(file, header = FALSE))
  treated <- cells[1, ]
  subject <- factor(cells[2, ])
  y <- cells[-(1:3), ]
  q <- function(fit) p.adjust(eBayes(fit, trend = cells[3, 1] == 1)$p.value[, 2], "BH")
  design <- model.matrix(~treated)
  some <- round(seq(1, nrow(y), length.out = 200))  # enough for one consensus correlation
  correlation <- duplicateCorrelation(y[some, ], design, block = subject)$consensus
  # One value for each subject and condition. A subject that is in both conditions is a pair.
  unit <- paste(subject, treated)
  first <- !duplicated(unit)
  paired <- anyDuplicated(subject[first]) > 0
  averaged <- model.matrix(if (paired) ~ treated + subject else ~treated)[first, ]
  found <- data.frame(duplicateCorrelation = q(lmFit(y, design, block = subject, correlation = correlation)),
                      averaging = q(lmFit(avearrays(y, unit), averaged)))
  write.csv(found, paste0(file, ".q"), row.names = FALSE)
}
