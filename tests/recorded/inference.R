# Records R's inference for lm and glm in inference.jsonl. Run it from this folder: Rscript inference.R
# It needs the packages jsonlite, car and sandwich.
options(width = 500, useFancyQuotes = FALSE, warn = -1)
out <- file("inference.jsonl", "w")
emit <- function(...) writeLines(jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = I(11), na = "null", null = "null"), out)
listed <- function(x) I(unname(as.vector(x)))
or_null <- function(value) tryCatch(suppressMessages(value), error = function(e) NULL)

# Keep these made columns in step with table() in tests/inference/inference_cases.py.
table_of <- function(name) {
  path <- file.path("data", paste0(name, ".csv"))
  if (!file.exists(path)) path <- file.path("../../src/moindre/datasets", basename(path))
  d <- read.csv(path, stringsAsFactors = TRUE)
  d$w <- 1 + seq_len(nrow(d)) %% 3
  d$w0 <- seq_len(nrow(d)) %% 4
  d$shift <- seq_len(nrow(d)) %% 5 / 10
  d
}

model <- function(data, formula, family = NULL, link = NULL, weights = NULL, offset = NULL) {
  Filter(Negate(is.null), list(data = data, formula = formula, family = family, link = link, weights = weights, offset = offset))
}

fit_of <- function(m, d = table_of(m$data)) {
  arguments <- list(as.formula(m$formula, env = globalenv()), data = d)
  for (name in c("weights", "offset")) if (!is.null(m[[name]])) arguments[[name]] <- as.name(m[[name]])
  if (is.null(m$family)) return(do.call("lm", arguments))
  family <- get(switch(m$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", m$family))
  arguments$family <- if (is.null(m$link)) family() else do.call(family, list(link = m$link))
  arguments$control <- glm.control(epsilon = 1e-14, maxit = 500)
  # glm takes its rank tolerance from epsilon, and at 1e-14 would miss an aliased column.
  rough <- do.call("glm", modifyList(arguments, list(control = glm.control())))
  if (anyNA(coef(rough))) arguments$control$epsilon <- 1e-10
  fit <- do.call("glm", arguments)
  # glm reports the weights of its last iteration but one, so restart it until they have settled.
  for (again in 1:8) fit <- do.call("glm", c(arguments, list(etastart = predict(fit, d))))
  stopifnot(fit$converged)
  fit$call$etastart <- NULL
  fit
}

printout <- function(fit) {
  lines <- capture.output(summary(fit))
  I(lines[grep("^(Weighted )?Residuals:|^Coefficients:|^No Coefficients", lines)[1]:length(lines)])
}

table_columns <- function(table) {
  if (!is.null(table)) c(list(rows = listed(rownames(table))), lapply(as.list(table), listed))
}

glance <- function(fit) {
  s <- summary(fit)
  shared <- list(deviance = deviance(fit), log_lik = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit),
                 df_residual = df.residual(fit), nobs = nobs(fit))
  if (inherits(fit, "glm")) return(c(shared, null_deviance = fit$null.deviance, df_null = fit$df.null, scale = s$dispersion))
  c(shared, r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, sigma = s$sigma, statistic = s$fstatistic[["value"]])
}

per_row <- function(fit) {
  used <- names(fitted(fit))
  rows <- used[unique(round(seq(1, length(used), length.out = 7)))]
  kinds <- c("deviance", "pearson", "working", "response")
  values <- c(sapply(kinds, function(kind) residuals(fit, kind), simplify = FALSE),
              list(fitted = fitted(fit), hat = hatvalues(fit), cooksd = cooks.distance(fit), std_resid = rstandard(fit)))
  c(list(index = listed(as.integer(rows) - 1)), lapply(values, function(each) listed(each[rows])))
}

predictions <- function(fit, d) {
  new <- d[c(2, 5, 11), ]
  if (inherits(fit, "glm")) {
    return(sapply(c("link", "response"), simplify = FALSE, function(type) {
      lapply(predict(fit, new, type = type, se.fit = TRUE)[c("fit", "se.fit")], listed)
    }))
  }
  list(se = listed(predict(fit, new, se.fit = TRUE)$se.fit),
       confidence = unname(predict(fit, new, interval = "confidence", level = 0.9)),
       prediction = unname(predict(fit, new, interval = "prediction", weights = new$w)))
}

# R counts rows of zero weight in a glm's AIC and BIC, in drop1 and step, in sandwich, and in the residual quantiles.
# We never count them, so these are recorded from the fit without those rows.
counted_fit <- function(m, d = table_of(m$data)) {
  if (identical(m$weights, "w0")) d <- d[d$w0 > 0 | !complete.cases(d[all.vars(as.formula(m$formula))]), ]
  fit_of(m, d)
}

robust_errors <- function(fit) {
  sapply(paste0("HC", 0:3), function(type) unname(sandwich::vcovHC(fit, type = type)), simplify = FALSE)
}

test_for <- function(m) if (isTRUE(m$family %in% c("binomial", "poisson"))) "Chisq" else "F"

fit_case <- function(...) {
  m <- model(...)
  d <- table_of(m$data)
  fit <- fit_of(m)
  counted <- counted_fit(m)
  inflation <- if (attr(terms(fit), "intercept")) or_null(car::vif(fit))
  emit(kind = "fit", model = m, terms = listed(names(coef(fit))), estimate = listed(coef(fit)),
       table = unname(coef(summary(fit))[, -1, drop = FALSE]), glance = glance(counted), rows = per_row(fit),
       vcov = unname(vcov(fit)), robust = robust_errors(counted), predict = predictions(fit, d),
       confint = or_null(matrix(confint(fit, level = 0.9), ncol = 2)), wald = unname(confint.default(fit, level = 0.9)),
       vif = if (!is.null(inflation)) listed(as.matrix(inflation)[, 1]),
       anova = table_columns(or_null(anova(fit, test = test_for(m)))),
       drop1 = sapply(unique(c(test_for(m), "Chisq")), function(test) table_columns(or_null(drop1(counted, test = test))), simplify = FALSE),
       summary = printout(counted))
}

summary_case <- function(...) emit(kind = "summary", model = model(...), summary = printout(fit_of(model(...))))

nested_case <- function(data, formulas, ..., test = test_for(list(...))) {
  models <- lapply(formulas, function(formula) model(data, formula, ...))
  emit(kind = "nested", models = models, test = test, table = table_columns(do.call(anova, c(lapply(models, fit_of), test = test))))
}

step_case <- function(data, formula, scope = NULL, direction = NULL, keep = NULL, k = 2, ...) {
  m <- model(data, formula, ...)
  fit <- counted_fit(m)
  bounds <- list(lower = reformulate(c("1", keep)), upper = if (is.null(scope)) formula(fit) else as.formula(scope))
  towards <- if (!is.null(direction)) direction else if (is.null(scope)) "backward" else "both"
  chosen <- step(fit, bounds, direction = towards, k = k, trace = 0)
  emit(kind = "step", model = m, scope = scope, direction = direction, keep = I(as.character(keep)), k = k,
       moves = listed(as.character(chosen$anova$Step[-1])), aic = listed(chosen$anova$AIC[-1]),
       terms = listed(names(coef(chosen))), estimate = listed(coef(chosen)), deviance = deviance(chosen))
}

for (formula in c("mpg ~ wt + hp", "mpg ~ 1", "mpg ~ 0 + wt + hp", "mpg ~ factor(cyl) * wt", "mpg ~ 0 + factor(cyl) + wt",
                  "mpg ~ wt + hp + I(2 * wt - hp) + qsec", "mpg ~ poly(hp, 2) + wt", "mpg ~ wt + qsec + offset(log(hp))",
                  "mpg ~ factor(am) / wt")) fit_case("mtcars", formula)
for (weights in c("w", "w0")) {
  for (formula in c("mpg ~ wt + factor(cyl)", "mpg ~ 0 + wt", "mpg ~ 1")) fit_case("mtcars", formula, weights = weights)
}
fit_case("mtcars", "mpg ~ wt + hp", offset = "qsec")
fit_case("mtcars", "mpg ~ 0 + wt + offset(drat)", weights = "w", offset = "qsec")
fit_case("airquality", "Ozone ~ Solar.R + Wind + Temp")
fit_case("airquality", "Ozone ~ Wind + Temp", weights = "w0")
fit_case("prestige", "prestige ~ education + log(income) + type")
fit_case("warpbreaks", "breaks ~ wool * tension")
fit_case("longley", "Employed ~ GNP + Unemployed + Population + Year")

for (link in c("identity", "log", "inverse", "sqrt")) fit_case("mtcars", "mpg ~ wt + hp", "gaussian", link)
for (link in c("inverse", "identity", "log", "sqrt")) fit_case("mtcars", "mpg ~ wt + hp", "gamma", link)
for (link in c("1/mu^2", "inverse", "identity", "log")) fit_case("mtcars", "mpg ~ wt + qsec", "inverse_gaussian", link)
for (link in c("logit", "probit", "cauchit", "cloglog", "log", "identity")) {
  for (family in c("binomial", "quasibinomial")) fit_case("insurance", "cbind(Claims, Holders - Claims) ~ Age + District", family, link)
}
for (link in c("logit", "probit", "cauchit", "cloglog")) fit_case("birthwt", "low ~ lwt + factor(race) + smoke", "binomial", link)
for (link in c("log", "identity", "sqrt")) {
  for (family in c("poisson", "quasipoisson")) fit_case("warpbreaks", "breaks ~ wool + tension", family, link)
}
for (weights in c("w", "w0")) {
  for (family in c("gaussian", "gamma", "inverse_gaussian")) fit_case("mtcars", "mpg ~ wt + qsec", family, weights = weights)
  for (family in c("binomial", "quasibinomial")) fit_case("birthwt", "low ~ lwt + smoke", family, weights = weights)
  fit_case("warpbreaks", "breaks ~ wool + tension", "poisson", weights = weights)
  fit_case("insurance", "cbind(Claims, Holders - Claims) ~ Group", "binomial", weights = weights)
}
for (formula in c("low ~ 1", "low ~ 0 + lwt + smoke", "low ~ lwt + smoke + I(1 - smoke) + ht", "low ~ age * smoke",
                  "low ~ lwt + offset(shift)", "factor(low) ~ lwt + ht")) fit_case("birthwt", formula, "binomial")
for (formula in c("Claims ~ Group + Age + offset(log(Holders))", "Claims ~ offset(log(Holders))",
                  "Claims ~ 0 + Age + offset(log(Holders))")) fit_case("insurance", formula, "poisson")
fit_case("birthwt", "low ~ lwt + smoke", "binomial", "probit", offset = "shift")
fit_case("warpbreaks", "breaks ~ wool * tension", "quasipoisson", weights = "w0", offset = "shift")
fit_case("insurance", "I(Claims / Holders) ~ Group + District", "binomial", weights = "Holders")
fit_case("mtcars", "I(wt / 6) ~ hp + qsec", "quasibinomial")
fit_case("airquality", "Ozone ~ Solar.R + Wind", "gamma", "log")
fit_case("airquality", "Ozone ~ Wind + Temp", "poisson")
fit_case("mtcars", "mpg ~ 1", "gamma")
fit_case("mtcars", "mpg ~ 0 + wt + qsec", "gamma", "log")
fit_case("mtcars", "mpg ~ wt + hp", "gaussian", offset = "qsec")

for (power in c(-120, -12, -6, -4, -3, -1, 2, 3, 4, 5, 7, 12, 120)) {
  summary_case("mtcars", sprintf("I(mpg * 1e%d) ~ wt + qsec", power))
  summary_case("mtcars", sprintf("mpg ~ I(wt * 1e%d) + drat", power))
}
for (formula in c("qsec ~ drat - 1", "I(qsec - 17.8) ~ drat", "log(qsec / 17.8) ~ 1", "mpg ~ 0", "mpg ~ . - w - w0 - shift",
                  "disp ~ factor(cyl) * factor(gear)", "I(qsec - 17.8) ~ drat + I(2 * drat)")) summary_case("mtcars", formula)
summary_case("economics", "unemploy ~ pce + pop + psavert + uempmed")
summary_case("economics", "unemploy ~ pce", "poisson")
summary_case("economics", "pop ~ pce", "gaussian")
summary_case("iris", "Petal.Length ~ Species * Petal.Width")
summary_case("prestige", "income ~ education * type + women")
summary_case("prestige", "income ~ education + women", "inverse_gaussian", "log")
summary_case("birthwt", "low ~ 0", "binomial")
summary_case("trees", "Volume ~ log(Girth) + log(Height)", "gamma", "log")
for (formula in c("Employed ~ factor(Year)", "Employed ~ factor(Year) + GNP")) {
  emit(kind = "saturated", model = model("longley", formula), summary = printout(fit_of(model("longley", formula))))
}

cars <- c("mpg ~ 1", "mpg ~ wt", "mpg ~ wt + factor(cyl)", "mpg ~ poly(wt, 2) * factor(cyl)")
nested_case("mtcars", cars)
nested_case("mtcars", rev(cars))
nested_case("mtcars", cars, test = "Chisq")
nested_case("mtcars", cars[1:3], weights = "w0")
nested_case("mtcars", c("mpg ~ wt + offset(-0.03 * hp)", "mpg ~ wt + hp"))
nested_case("mtcars", c("mpg ~ 0 + wt", "mpg ~ wt", "mpg ~ wt + I(2 * wt)"))
nested_case("mtcars", c("mpg ~ I(wt + drat)", "mpg ~ wt + drat"))
for (test in c("F", "Chisq")) nested_case("mtcars", cars[1:3], family = "gamma", link = "log", test = test)
nested_case("birthwt", c("low ~ lwt", "low ~ lwt + factor(race)", "low ~ lwt * factor(race) + smoke"), family = "binomial")
nested_case("warpbreaks", c("breaks ~ wool * tension", "breaks ~ tension"), family = "poisson")
nested_case("warpbreaks", c("breaks ~ wool", "breaks ~ wool * tension"), family = "quasipoisson")

every <- "mpg ~ cyl + disp + hp + drat + wt + qsec + vs + am + gear + carb"
crossed <- "mpg ~ (wt + hp + factor(cyl) + factor(am))^2"
births <- "low ~ (age + lwt + smoke + ui)^2 + factor(race) + ht + ftv"
step_case("mtcars", every)
step_case("mtcars", every, k = log(32))
step_case("mtcars", every, keep = c("drat", "vs"))
step_case("mtcars", every, direction = "both", weights = "w")
step_case("mtcars", every, weights = "w0")
step_case("mtcars", "mpg ~ 1", every, "forward")
step_case("mtcars", "mpg ~ disp + carb + gear", every)
step_case("mtcars", "mpg ~ disp + carb + gear", every, "backward")
step_case("mtcars", crossed)
step_case("mtcars", "mpg ~ 1", crossed)
step_case("mtcars", "mpg ~ factor(am)", crossed, "forward", k = 1)
step_case("mtcars", "mpg ~ wt + hp + I(2 * wt - hp) + drat + gear")
step_case("mtcars", "mpg ~ 0 + factor(cyl) + wt + drat")
step_case("mtcars", "mpg ~ wt + drat + gear + offset(log(hp))")
step_case("mtcars", "qsec ~ drat + w")
step_case("mtcars", every, family = "gamma", link = "log")
step_case("mtcars", every, family = "inverse_gaussian", link = "log")
step_case("mtcars", "mpg ~ 1", every, family = "gamma")
step_case("mtcars", every, family = "gaussian")
step_case("mtcars", "mpg ~ offset(drat)", "mpg ~ offset(drat) + hp * wt", weights = "w", offset = "shift")
step_case("warpbreaks", "breaks ~ 1", "breaks ~ wool * tension")
step_case("birthwt", births, family = "binomial")
step_case("birthwt", "low ~ 1", births, family = "binomial")
step_case("birthwt", "low ~ ftv", births, keep = "ftv", k = log(189), family = "binomial")
step_case("insurance", "Claims ~ (factor(District) + Group + Age)^2 + offset(log(Holders))", family = "poisson")
close(out)
