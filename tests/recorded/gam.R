# Records mgcv's answers in gam.jsonl, on a table that it writes. Run it from this folder: Rscript gam.R
suppressMessages({ library(mgcv); library(jsonlite) })
set.seed(5)
n <- 300
d <- data.frame(a = runif(n), b = rnorm(n, 10, 2), c = runif(n, 0, 24), u = runif(n), g = sample(c("p", "q", "r"), n, TRUE),
  h = sprintf("h%02d", sample(12, n, TRUE)), w = runif(n, 0.5, 2), o = rnorm(n, 0, 0.2), trials = sample(3:9, n, TRUE))
eta <- with(d, sin(5 * a) + (b - 10)^2 / 12 + cos(c * pi / 12) / 2 + (g == "q") * a + (a - 0.5) * (b - 10) / 3 + rnorm(12, 0, 0.3)[factor(h)])
d <- cbind(d, y = eta + rnorm(n, 0, 0.6), yes = rbinom(n, 1, plogis(1.5 * eta - 1)), count = rpois(n, exp(eta / 2 + 0.5)),
  amount = rgamma(n, 6, 6 / exp(eta / 4 + 1)), hits = rbinom(n, d$trials, plogis(eta - 0.5)), gappy = replace(d$a, 1:20 * 7, NA))
write.csv(format(d, digits = 4, trim = TRUE), "data/gam.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("data/gam.csv", stringsAsFactors = TRUE)
new <- transform(d[1:6, ], a = c(-0.3, 1.4, a[3:6]), b = c(b[1:2], 1, 20, b[5:6]), c = c(c[1:4], -5, 30))

cases <- list()
record <- function(formula, method = "REML", family = "gaussian", link = NULL, ...) {
  options <- list(...); given <- options
  if (!is.null(given$weights)) given$weights <- d$w
  r_family <- do.call(switch(family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", family), as.list(link))
  m <- do.call(gam, c(list(as.formula(formula), r_family, d, method = method, control = list(newton = list(conv.tol = 1e-9))), given))
  s <- summary(m); p <- predict(m, new, se.fit = TRUE); terms <- predict(m, new[6, ], type = "terms", se.fit = TRUE)
  cases[[length(cases) + 1]] <<- toJSON(auto_unbox = TRUE, digits = I(7), na = "null", list(
    formula = formula, options = c(list(method = method, family = family), if (!is.null(link)) list(link = link), options),
    labels = I(rownames(s$s.table)), smooths = unname(s$s.table), estimates = I(unname(s$p.coeff)), errors = I(unname(s$p.table[, 2])),
    link = as.vector(p$fit), se = as.vector(p$se.fit), terms = I(c(terms$fit)), term_errors = I(c(terms$se.fit)), sp = I(unname(m$sp)),
    glance = list(scale = s$scale, adj_r_squared = s$r.sq, deviance_explained = s$dev.expl, aic = AIC(m), score = unname(m$gcv.ubre))))
}
for (method in c("GCV.Cp", "REML", "ML")) {
  for (formula in c("y ~ s(a) + s(b) + s(u) + g", 'y ~ s(a, bs = "cr") + s(b, bs = "ps") + s(c, bs = "cc")', "y ~ te(a, b)",
    "y ~ ti(a) + ti(b) + ti(a, b)", 'y ~ s(a, by = g, k = 6) + g + s(h, bs = "re")')) record(formula, method)
  record("y ~ s(a) + s(b) + offset(o)", method, weights = "w")
  record("y ~ s(a) + s(b) + s(u)", method, select = TRUE)
  record("y ~ s(a) + s(b)", method, gamma = 1.4)
  record("yes ~ s(a) + s(b) + g", method, "binomial")
  record("yes ~ s(a) + s(c)", method, "binomial", "probit")
  record("cbind(hits, trials - hits) ~ s(a) + s(c)", method, "binomial", "cloglog")
  record("count ~ te(a, b) + offset(o)", method, "poisson")
  record("count ~ s(a) + s(b)", method, "quasipoisson", weights = "w")
  record("amount ~ s(a) + s(b)", method, "gamma", "log")
  record("amount ~ s(a) + s(b)", method, "gamma", weights = "w")
  record("amount ~ s(a) + s(c)", method, "inverse_gaussian", "log")
  record("amount ~ s(a) + s(c)", method, "gaussian", "log")
}
for (formula in c("y ~ s(a, b)", "y ~ s(a, b, c, k = 40)", "y ~ s(a, m = 3) + s(b, m = 1)", "y ~ s(a, k = 30) + s(log(b))",
  "y ~ s(gappy) + s(b)", "y ~ s(a, by = b)", "y ~ s(a, fx = TRUE, k = 5) + s(b)", 'y ~ s(a, bs = "ps", m = c(1, 1), k = 12)',
  'y ~ te(a, c, bs = c("ps", "cc"), k = c(6, 5))', 'y ~ te(a, b, bs = "tp")', "y ~ te(a, u, b, d = c(2, 1), k = c(10, 4))",
  'y ~ s(a) + s(b) + ti(a, b, bs = "ps")', "y ~ te(a, b, by = g, k = 4) + g", "y ~ te(a, b, c, k = 3)", "y ~ s(a) + g - 1",
  'y ~ s(a) + s(h, bs = "re") + s(g, u, bs = "re")', 'y ~ s(a, bs = "cr", sp = 3) + s(b, bs = "ps")', "y ~ s(a, sp = 0.5)",
  "y ~ s(a) + s(a, by = ordered(g)) + g")) record(formula)
record("y ~ te(a, b) + s(c)", sp = c(0.1, 5, -1))
record('y ~ s(c, bs = "cc") + s(a, bs = "cr", k = 4)', knots = list(c = c(0, 24), a = c(0, 0.3, 0.5, 1)))
record('y ~ s(a, k = 6) + s(b, bs = "ps")', knots = list(a = 0:9 / 9, b = c(0, 20)))
record('y ~ s(a) + s(h, bs = "re") + s(g, bs = "re")')
record('y ~ s(a) + s(h, bs = "re") + s(h, c, bs = "re")')
record('yes ~ a + s(h, bs = "re") + s(h, g, bs = "re")', "REML", "binomial")
writeLines(unlist(cases), "gam.jsonl")
