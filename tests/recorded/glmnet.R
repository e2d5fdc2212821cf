# Records glmnet's answers in glmnet.jsonl, on tables that it writes. Run it from this folder: Rscript glmnet.R
suppressMessages({ library(glmnet); library(jsonlite) })
set.seed(3)
simulate <- function(n, p) {
  x <- round((matrix(rnorm(n * p), n) + 0.7 * rnorm(n)) * rep(exp(rnorm(p, 0, 0.7)), each = n) + rep(rnorm(p), each = n), 2)
  colnames(x) <- paste0("V", 1:p)
  eta <- drop(scale(x[, 1:4]) %*% c(0.9, -0.8, 0.5, 0.3))
  data.frame(x, gaussian = round(3 + 2 * eta + 2 * rnorm(n), 2), binomial = rbinom(n, 1, plogis(eta)),
    poisson = rpois(n, exp(0.5 + eta / 2)), multinomial = max.col(cbind(0, eta, -eta / 2) - log(matrix(rexp(3 * n), n))),
    w = round(runif(n, 0.2, 3), 1), o = round(rnorm(n, 0, 0.3), 2), fold = (seq_len(n) - 1) %% 4 + 1)
}
tables <- list(tall = simulate(150, 8), wide = simulate(48, 330))
for (name in names(tables)) write.csv(tables[[name]], paste0("data/glmnet_", name, ".csv"), row.names = FALSE)

variants <- function(p) list(
  list(), list(alpha = 0.4), list(alpha = 0), list(alpha = 0.7, standardize = FALSE), list(alpha = 0.5, intercept = FALSE),
  list(alpha = 0.5, intercept = FALSE, standardize = FALSE), list(alpha = 0.8, weights = "w", offset = "o"),
  list(alpha = 0.6, penalty_factor = c(0, 3, rep(1, p - 3), 1e308)), list(lower_limits = 0),
  list(alpha = 0.5, lower_limits = -0.2, upper_limits = 0.3), list(nlambda = 20, lambda_min_ratio = 0.05))
arguments <- function(d, family, options) {
  names(options) <- gsub("_", ".", names(options))
  if (!is.null(options$weights)) options$weights <- d$w
  if (!is.null(options$offset)) options$offset <- if (family == "multinomial") cbind(d$o, 0, -d$o) else d$o
  if (!is.null(options$penalty.factor)) options$penalty.factor[options$penalty.factor > 1e300] <- Inf
  c(list(x = as.matrix(d[grep("^V", names(d))]), y = d[[family]], family = family), options)
}
converged <- list(control = list(thresh = 1e-16, maxit = 1e8))
links <- function(m, given, s) {
  offset <- if (is.matrix(given$offset)) given$offset[1:8, ] else given$offset[1:8]
  c(predict(m, given$x[1:8, ], s = s, newoffset = offset))
}
cases <- list()
add <- function(...) cases[[length(cases) + 1]] <<- toJSON(list(...), auto_unbox = TRUE, digits = I(9))

for (name in names(tables)) for (family in c("gaussian", "binomial", "poisson", "multinomial")) {
  d <- tables[[name]]
  for (options in variants(ncol(d) - 7)) {
    given <- arguments(d, family, options)
    rough <- do.call(glmnet, given)
    exact <- do.call(glmnet, c(given, converged))
    steps <- round(min(length(rough$lambda), length(exact$lambda)) * c(0.3, 0.6, 0.9))
    s <- exact$lambda[steps]
    truth <- links(exact, given, s)
    add(kind = "path", data = name, family = family, options = options, top = exact$lambda[2], length = length(exact$lambda),
      steps = steps - 1, s = s, dev_ratio = exact$dev.ratio[steps], null_deviance = exact$nulldev, df = exact$df[steps],
      links = truth, default_error = max(abs(links(rough, given, s) - truth)))
  }
  measures <- c("deviance", "mse", "mae", switch(family, binomial = c("class", "auc"), multinomial = "class"))
  for (measure in measures) for (options in list(list(alpha = 0.9), list(alpha = 0.5, weights = "w", offset = "o"))) {
    given <- arguments(d, family, options)
    lambdas <- signif(do.call(glmnet, given)$lambda[seq(3, 33, 6)], 5)
    # With under three rows in each fold, the standard error is taken over rows.
    for (folds in if (name == "wide" && measure == "mse") c(4, 20) else 4) {
      cv <- suppressWarnings(do.call(cv.glmnet, c(given, converged,
        list(lambda = lambdas, foldid = (seq_len(nrow(d)) - 1) %% folds + 1, type.measure = measure, keep = TRUE))))
      held <- if (family == "multinomial") cv$fit.preval[1:4, , 3] else cv$fit.preval[1:4, 3]
      add(kind = "cv", data = name, family = family, options = options, measure = measure, folds = folds, lambdas = lambdas,
        cvm = unname(cv$cvm), cvsd = unname(cv$cvsd), chosen = c(cv$lambda.min, cv$lambda.1se), held = c(unname(held)))
    }
  }
}
writeLines(unlist(cases), "glmnet.jsonl")
