# Writes model_matrices.json: R's columns for the formulas of test_as_in_r.py. Run in this folder (R 4.2.2).
library(splines)
sheet <- data.frame(
  a = rep(c("p", "q"), 8), b = rep(c("u", "v", "w", "u"), each = 4), class = rep(c(1, 2, 5), length.out = 16),
  x = c(0.5, 3, 1, 9, 4, 4, 2.5, 12, 7, 1.5, 6, 20, 8, 2, 15, 5)
)
formulas <- c(
  "~ ns(x, df=4)", "~ ns(x, 2)", "~ ns(x)", "~ bs(x)", "~ bs(x, 5)", "~ bs(x, degree=4)", "~ bs(x, df=4, degree=2)",
  "~ poly(x, degree=3)", "~ factor(class)", "~ a:x + b:x", "~ b:x + a:x", "~ x + a:x", "~ a/x", "~ (a + class + x)^2"
)
columns <- lapply(formulas, function(text) unname(t(model.matrix(as.formula(text), sheet)[, -1])))
writeLines(
  jsonlite::toJSON(list(sheet = as.list(sheet), columns = setNames(columns, formulas)), digits = 9),
  "model_matrices.json"
)
