# Solves the problems that agreement.py wrote to a folder, and prints a line of JSON for each.
suppressMessages({ library(mgcv); library(jsonlite) })
folder <- commandArgs(TRUE)[1]
for (line in readLines(file.path(folder, "problems.jsonl"))) {
  p <- fromJSON(line)
  d <- read.csv(file.path(folder, p$file), stringsAsFactors = TRUE)
  name <- switch(p$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", p$family)
  family <- do.call(name, list(link = p$link))
  answer <- tryCatch(error = function(e) list(), suppressWarnings(
    if (p$model == "glm") {
      m <- glm(as.formula(p$formula), family, d, weights = w, control = list(epsilon = 1e-12, maxit = 200))
      list(score = m$deviance)
    } else {
      m <- gam(as.formula(p$formula), family, d, weights = w, method = p$method)
      list(score = unname(m$gcv.ubre), sp = I(unname(m$sp)))
    }))
  cat(toJSON(c(list(seed = p$seed), answer), auto_unbox = TRUE, digits = I(12), na = "null"), "\n", sep = "")
}
