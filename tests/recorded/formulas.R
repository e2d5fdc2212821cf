# Records R's model matrices. In this folder, under a UTF-8 locale, with ICU: Rscript formulas.R
library(splines)
icuSetCollate(locale = "en_US")
options(warn = -1)
set.seed(20)

rows <- function(n, spread) {
  pick <- function(values) sample(rep_len(values, n))
  d <- data.frame(
    y = round(rnorm(n), 3), x = round(rnorm(n, 1, spread), 3), z = round(runif(n, 0.5, 4 * spread), 3),
    p = round(runif(n, 0.05, 0.95), 3), k = pick(1:5), tied = pick(c(0, 0, 0, 0, 0, 1, 2, 3, 5, 8, 9, 9, 9, 9)),
    t = pick(c("b", "B", "\u00e9a", "_z", "Eb", "a b")), h = pick(c("no", "Yes")),
    g = factor(pick(c("mid", "low", "top")), c("mid", "unused", "top", "low")),
    o = ordered(pick(c("S", "M", "L", "XL")), c("S", "M", "L", "XL")), l = pick(c(TRUE, FALSE)),
    day = as.Date("2020-01-01") + sample(400 * spread, n), m = round(rnorm(n), 3), u = pick(c("p", "q", "r")),
    a.b = round(rnorm(n), 3), `unit price` = round(rexp(n), 3), `2 way` = pick(c("in", "out")), check.names = FALSE)
  d$m[c(3, 11)] <- NA
  d$u[c(5, 11)] <- NA
  d
}
d <- rows(60, 1)
new <- rows(14, 3)
write.csv(rbind(d, new), "formulas.csv", row.names = FALSE, fileEncoding = "UTF-8")

lines_of <- function(text) trimws(strsplit(trimws(text), "\n|;")[[1]])
plain <- lines_of("x; z; k; h; g; o; l; m; u; a.b; `unit price`; `2 way`; day")
calls <- lines_of(r"(
  abs(x); sign(x); sqrt(z); sqrt(x); exp(x); expm1(x); log(z); log(x); log2(z); log10(z); log1p(z); log(z, 2)
  log(z, base = 3); log(base = 10, z); log(z, k + 1); floor(x); ceiling(x); trunc(x); sin(x); cos(2 * pi * x); tan(x)
  sinh(x); cosh(x); tanh(x); asin(p); acos(p); atan(x); asinh(x); acosh(z + 1); atanh(p); atan2(x, z); gamma(z)
  gamma(k - 2); lgamma(z); plogis(x); qlogis(p); pnorm(x); qnorm(p); round(x); round(x, 1); round(x, 2); round(k / 2)
  round(100 * x, -1); round(digits = 2, z); pmin(x, 1); pmax(x, z, 2); pmin(m, x); pmax(m, 0, na.rm = TRUE); pmax(l, x)
  is.na(m); is.na(u); as.numeric(g); as.numeric(o); as.numeric(l); as.numeric(day); as.double(k); as.integer(x * 3)
  as.integer(g); as.logical(k - 1); as.character(k); as.character(g); as.character(l); as.numeric(factor(k * 2))
  as.numeric(as.character(factor(k * 2))); as.numeric(day - as.Date("2020-03-01")); I(day > as.Date("2020-06-01"))
  I(day >= "2020-06-01"); I(x^2); I(x**3); I(-x^2); I((-x)^2); I(2^-x); I(z^x^2); I(x^0.5); I(m^0); I(1^m); I(1/z)
  I(x - z - k); I(x/z/k); I(x/z * k); I(k %% 2); I(-k %% 3); I(x %% -0.7); I(k %/% 2); I(x %/% 0.3); I(+x); I(- -x)
  I(x * 1e5); I(x * 100000); I(x * 123456.7); I(x * 1e-4); I(x * .001); I(x + 0.10); I(x + 0x10); I(x * 2L)
  I(x * 1e3L); I(x * 1e-15); I(x * 1234567890123456789); I(x + 0.1234567890123456789); I(l + l); I(l * x); I(-l)
  I(x > 1); I(x<=z); I(k == 2); I(k != 2); I(x < -0.1); I(!l); I(!x > 1); I(l & x > 1); I(l | x > 1 & z > 2)
  I(m > 0 & l); I(m > 0 | l); I(!(m > 0)); I(l & NA); I(l | NA); I(l == TRUE); I(l == T); I(l == "TRUE"); I(k == "2")
  I(h == 'Yes'); I(g != "low"); I(t < "c"); I(t >= "B"); I(o > "M"); I(o <= "L"); I("M" < o); I(o == "S"); I(u == "p")
  I(h > t); I(t == "\u00e9a"); I(k %in% c(1, 3)); I(k %in% 2:4); I(g %in% c("low", "top")); I(u %in% c("p", NA))
  I(m %in% NA); I(!k %in% 1:2); I(k %in% c("1", "2")); I(l %in% TRUE); I(k %in% seq(1, 5, by = 2)); I(k %in% -1:2)
  I(g); I(h); I(o); I(factor(k)); I(poly(x, 2)); I(scale(x)); I(scale(x)^2); I(2 * ns(x, 2)); I(poly(x, 2) * z)
  ifelse(l, x, z); ifelse(m > 0, 1, 0); ifelse(is.na(m), 0, m); ifelse(x > 1, "hi", "Lo"); ifelse(l, h, "other")
  ifelse(l, x, NA); ifelse(l, TRUE, x > 1); ifelse(k > 3, "a", ifelse(k > 1, "b", "c")); ifelse(l, 1, "a")
  ifelse(k - 1, no = x, yes = z); ifelse(k > 1, h, NA); ifelse(k > 1, x > 1, NA); ifelse(TRUE & l, k, -k)
  poly(x, 1); poly(x); poly(x, 2); poly(z, 5); poly(x, degree = 3); poly(x, 3, raw = TRUE); poly(x, 2, raw = T)
  poly(k, 4); poly(m, 2, raw = TRUE); poly(x, z, degree = 2); poly(x, z); poly(x, z, k, degree = 2); poly(log(z), 2)
  poly(x, z, degree = 3, raw = TRUE); poly(cbind(x, z), degree = 2); poly(cbind(x, z), 2); poly(day, 2); poly(x, 2L)
  poly(x, 1, raw = TRUE); poly(x, 1 + 1); poly(scale(x), 2); poly(x, 2, simple = TRUE); poly(tied, 3)
  scale(x); scale(m); scale(x, FALSE); scale(x, scale = FALSE); scale(x, 1, 2); scale(x, center = 2); scale(l)
  scale(log(z)); scale(x, FALSE, FALSE); scale(cbind(x, z)); scale(poly(x, 2)); scale(x, center = min(x))
  ns(x); ns(x, 1); ns(x, 2); ns(x, df = 4); ns(m, 3); ns(x, 4, intercept = TRUE); ns(x, knots = 1); ns(day, 3)
  ns(x, knots = c(1.5, 0.5)); ns(x, 3, Boundary.knots = c(0, 2)); ns(x, knots = 1, Boundary.knots = c(-5, 5))
  ns(tied, 2); ns(tied, 3); ns(tied, 4); ns(tied, 5); ns(tied, 6); ns(k, 4); ns(k, 7); ns(x, intercept = TRUE)
  ns(x, knots = quantile(x, c(0.3, 0.6))); ns(x, knots = c(1, 1)); ns(x, df = 5, knots = 1); ns(x, 1, intercept = TRUE)
  ns(x, 3, B = c(0, 2)); ns(x, knots = NULL, df = 3); ns(x, knots = median(x), Boundary.knots = range(z, x))
  bs(x); bs(x, 3); bs(x, 5); bs(m, df = 4); bs(x, degree = 1); bs(x, df = 4, degree = 1); bs(x, df = 5, degree = 2)
  bs(x, degree = 5); bs(x, 6, intercept = TRUE); bs(x, knots = c(0.5, 1.5)); bs(x, 5, Boundary.knots = c(0, 2))
  bs(x, knots = c(1, 1)); bs(tied, 4); bs(tied, 5); bs(tied, 6); bs(tied, 7); bs(tied, 8); bs(k, 9); bs(x, 2)
  bs(tied, 5, degree = 1); bs(z, knots = seq(1, 3, 0.5)); bs(z, knots = 2:3, degree = 2); bs(k, knots = c(1, 3))
  bs(k, knots = c(3, 5)); ns(k, knots = c(1, 3)); bs(pmax(k, 4), 4); ns(pmax(k, 4), 2); bs(k, knots = 7)
  cut(x, 2); cut(x, 4); cut(m, 3); cut(k, 3); cut(x * 1e4, 3); cut(x / 1e5, 3); cut(x + 1000, 3); cut(k, c(1, 3, 5))
  cut(k, c(1, 3, 5), include.lowest = TRUE); cut(k, c(1, 3, 5), right = FALSE); cut(k, c(5, 0, 2)); cut(k, 0:5)
  cut(k, c(1, 3, 5), right = FALSE, include.lowest = TRUE); cut(x, c(-Inf, 0, 1, Inf)); cut(x, 3, dig.lab = 5)
  cut(x, 3, labels = FALSE); cut(x, c(-9, 1, 9), labels = c("lo", "hi")); cut(x, 3, ordered_result = TRUE)
  cut(x, quantile(x), include.lowest = TRUE); cut(z, seq(0, 15, length.out = 11)); cut(k, c(0, 2, 4, 6), c("a", "b", "a"))
  cut(k, c(0, 2, 6), labels = 1:2); cut(k, c(0, 2, 3, 4, 100, 200)); cut(p, seq(0, 1, 0.2)); cut(k, seq(0, 6, length = 4))
  cut(k, seq(5)); cut(x, quantile(x, 0:3/3, names = FALSE)); cut(x, c(min(x), mean(x), max(x))); cut(k, 4, right = FALSE)
  factor(k); factor(t); factor(g); factor(o); factor(l); factor(u); factor(k / 3); factor(k * 1e5); factor(k - 3)
  factor(k, levels = c(3, 1, 2)); factor(k, 5:1); factor(h, c("Yes", "no")); factor(h, labels = c("N", "Y"))
  factor(k, labels = "L"); factor(k, 1:5, c("a", "a", "b", "b", "c")); factor(k, ordered = TRUE); factor(k > 2)
  factor(o, ordered = FALSE); factor(k, exclude = 2); factor(u, exclude = NULL); factor(k, levels = c("2", "1"))
  factor(l, c(TRUE, FALSE)); factor(round(m)); factor(k, levels = 0:7); factor(cut(x, 3)); factor(round(-p))
  as.factor(k); as.factor(g); as.factor(t); as.factor(o); ordered(k); ordered(h); ordered(t); ordered(g); as.ordered(k)
  ordered(k, levels = c(2, 4, 1)); ordered(g, c("low", "mid", "top")); ordered(tied); I(ordered(k) > 2)
  relevel(g, "low"); relevel(g, ref = 3); relevel(g, "unused"); relevel(factor(k), "3"); relevel(factor(k), ref = 2)
  relevel(factor(t), ref = "Eb"); relevel(factor(l), "TRUE"); relevel(as.factor(u), "q"); relevel(cut(k, c(0, 2, 6)), 2)
  interaction(h, g); interaction(g, l, sep = "_"); interaction(h, u); interaction(h, l, `2 way`); interaction(h)
  interaction(h, g, drop = TRUE); interaction(k > 2, h); interaction(o, h); interaction(h, g, lex.order = TRUE)
  as.numeric(interaction(h, g)); as.numeric(interaction(h, g, drop = TRUE)); as.numeric(relevel(g, "low"))
  cbind(x, z); cbind(x); cbind(a = x, z^2); cbind(x^2, z^2); cbind(x, 1); cbind(l, m); cbind(x, poly(z, 2))
  cbind(`unit price`, a.b); cbind(x, cbind(z, k)); cbind(x, g); log(cbind(z, k)); cbind(x, l = z); cbind(g, o)
  I(x - mean(x)); I((x - mean(x))/sd(x)); I(x > median(x)); I(x/max(abs(x))); I(z/sum(z)); I(x/var(z)); I(z - min(z))
  I(m - mean(m, na.rm = TRUE)); I(x > quantile(x, 0.9)); I(x/max(x, z)); I(x * sum(l)); I(x - mean(c(1, 2)))
  I(x - min(1, 2)); I(x/sum(k, 1)); I(day - min(day)); I(x/max(cbind(x, z)))
  cut(x, c(-9, 1, Inf)); cut(x, c(-Inf, 1, 9)); cut(k / 10, seq(0, 0.3, 0.1), right = FALSE); cut(x, 3, labels = NULL)
  cut(k, seq(0, by = 2, length.out = 4)); cut(k, seq(6, 0, -2)); splines::ns(x, 3); stats::poly(x, 2); base::log(z)
  factor(m > 0, exclude = NULL); factor(k, exclude = NULL); factor(u, c("q", NA), exclude = NULL); factor(u, exclude = "q")
  factor(k, c(2, 1, NA)); factor(t, exclude = c("b", NA)); interaction(h, g, l, lex.order = TRUE); relevel(h, "Yes")
  scale(cbind(x, m)); poly(m, 2); I(m - mean(m)); I(x + c(1, 2)); factor(k > 0); ifelse(l, g, "other"); mean(x, 0.1)
  factor(as.integer(k * 1e5)); factor(k * 1e15); factor(k * 1e-5); as.character(k * 1e5); I(x * 100000L); factor(day > 0)
  I(k %in% TRUE); I(h %in% 1); I(g == h); I(o == g); I(o < o); I(h == NA); pmax(cbind(x, z), 1); round(x, k); round(k + 0.15, 1)
  I(x %% 0); I(x %% Inf); I((-k)^(1/3) > 0 | l); I(z %/% 0.1); I(k / 10 %% 0.1); I((k / 10) %% 0.1); I((k / 10) %/% 0.1)
  as.logical(h); as.logical(as.character(l)); as.numeric(as.character(k * 1e5)); pmax(l, x > 1); as.numeric(cut(k, 0:9))
  ifelse(l, cbind(x, z), 0); I(cbind(x, z) > 1); is.na(cbind(x, m)); I(poly(x, 2) * poly(z, 3)); factor(k, labels = 5:1)
  factor(pmin(day - as.Date("2020-01-01"), 1) + k); I(k %in% c(NaN, 1)); I(log(x) %in% NA); log(z, 1 + 1); abs(l); floor(l)
)")
awkward <- lines_of(r"(
  y ~ 1; y ~ 0; y ~ -1; y ~ .; y ~ . - 1; y ~ . - t - m; y ~ . + log(z); log(z) ~ .; I(y + x) ~ .; y ~ . - . + x; y ~ +x
  y ~ -x; y ~ -x + z; y ~ x - x; y ~ x - z; y ~ x - m; y ~ 0 + x + 1; y ~ 1 + x + 0; y ~ x - 0; y ~ x - 1 - 0; y ~ -0 + x
  y ~ x + (-1); y ~ x - (-1); y ~ x - (z - 1); y ~ (x - 1) * g; y ~ (0 + g) * h; y ~ x * 1; y ~ 1 * x; y ~ x:1; y ~ 1:x
  y ~ x:0; y ~ 0:x; y ~ 1/x; y ~ x/1; y ~ x %in% 1; y ~ 1 %in% x; y ~ x * 0; y ~ 0 * x; y ~ x + -z; y ~ x * -z; y ~ -x * z
  y ~ x:-z; y ~ -1 + g:h; y ~ g:h; y ~ x:g - 1; y ~ x + x:g - 1; y ~ g:h + g - 1; y ~ l - 1; y ~ l:g - 1; y ~ o - 1
  y ~ x:o + h - 1; y ~ o:g; y ~ o * x; y ~ o * h - o; y ~ g:h:l; y ~ g:h + g:h:l; y ~ g:h + h:l; y ~ x:z + x:g; y ~ g:x + g:z
  y ~ x:g + x:h; y ~ g/x; y ~ g/h/x; y ~ g/(h + x); y ~ (g + h)/x; y ~ g/x - 1; y ~ x %in% g; y ~ g + h %in% g
  y ~ (x + z) %in% (g + h); y ~ x + z %in% g:h; y ~ g * h %in% l; y ~ (x + z + g)^2; y ~ (x + z + h + l)^3; y ~ x^2
  y ~ (x + z)^5; y ~ (x + z)^1; y ~ (x * z + k)^2 - x:z; y ~ (x + z + k)**2; y ~ (x + z + k)^2L; y ~ (x + g - 1)^2
  y ~ x:z^2; y ~ ((x + z + k + p)^2)^2; y ~ (x + z + k)^(2); y ~ x:x; y ~ z:x + x:z; y ~ h:x + x + h; y ~ x * z - z:x
  y ~ y + x; y ~ x * y; y ~ y:g; y ~ y; y ~ g * y; log(z) ~ z; log(z) ~ log(z) + x; y ~ I(y^2); y ~ y:x:g; m ~ u; y ~ (y)
  (y) ~ y + x; y ~ x + offset(z); y ~ offset(z); y ~ offset(z) + offset(log(k)) + g; y ~ offset(m) + x - 1; y ~ offset(l)
  y ~ . + offset(z) - z; y ~ I(offset(z)); y ~ (offset(z)) + x; y ~ x + offset(z) + offset(z); y ~ `x` + x; y ~ I(x) + I( x )
  y ~ I(x^2) + I(x^2.0); y ~ I(x^2) + I(x^2L); y ~ x + TRUE; y ~ x + FALSE; y ~ x + 1.0; y ~ x + 0L; y ~ x + NULL; y ~ (((x)))
  y ~ x > 1; y ~ (x > 1) + z; y ~ (x > 1):z; y ~ (k == 2) * h; y ~ !l; y ~ x + !l; y ~ (l & x > 1); y ~ k %% 2 + x
  y ~ x + z > 2; y ~ (k %/% 2):x; y ~ x %in% g %in% h; y ~ x:(k %% 2); y ~ k %% 2 %in% g; y ~ x %in% k %% 2; y ~ (!l):x
  y ~ poly(x, 2):g; y ~ g:poly(x, 2); y ~ poly(x, 2) * ns(z, 2); y ~ o:poly(x, 2); y ~ `2 way` * `unit price`; y ~ t * x
  `unit price` ~ a.b; y ~ log(`unit price`); y ~ factor(`2 way`); y ~ u + I(ifelse(u == "p", NA, x)); y ~ .:l - t:l
  y ~ factor(k) + I(ifelse(k == 1, NA, x)); y ~ o + I(ifelse(o == "M", NA, x)); y ~ l + I(ifelse(l, NA, x)); y ~ `log`(z)
  y ~ factor(k > 2) + I(ifelse(k > 1, x, NA)); y ~ I(x > 100); l ~ x; y ~ x # a comment
  y ~ I(h == "a\"b'c\\"); y ~ I(h == '\x59es'); y ~ I(ifelse(l, NA_real_, x)); y ~ factor(k, lev = 1:3); y ~ poly(x, deg = 2)
  y ~ x + 2; y ~ "x"; y ~ x^0; y ~ x^z; y ~ x^-1; y ~ log(h); y ~ log(g); y ~ poly(k, 5); y ~ poly(x, 0); y ~ cut(x, 1)
  y ~ cut(x, c(1, 1, 2)); y ~ relevel(o, "M"); y ~ relevel(k, 1); y ~ relevel(g, "none"); y ~ relevel(g, 9); y ~ I(1)
  y ~ mean(x); y ~ log(); y ~ sqrt(x, 2); y ~ I(x < z < k); y ~ x z; y ~ x +; y ~ (x; y ~ factor(k, labels = c("a", "b"))
  y ~ factor(k, c(1, 1)); y ~ I(g > "low"); y ~ I(o > "XXL"); y ~ ns(h, 2); y ~ scale(h); y ~ bs(x, degree = 0); y ~ log(.)
  y ~ cut(k, c(0, 2, 6), labels = "a"); y ~ I(x<-1); y ~ offset(h); y ~ x + NA; y ~ I(l && x > 1); y ~ g * y - 1
  y ~ x - offset(z); y ~ offset(z):x; y ~ (x | l); y ~ I(y); y ~ . - y; y ~ g * y - y; y ~ (x + z)^2.5; y ~ (x + z)^2^2
)")

expression_of <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) {
    return(switch(sample(3, 1, prob = c(17, 2, 1)), sample(plain, 1), sample(mixable, 1), sample(c("0", "1"), 1)))
  }
  left <- expression_of(depth - 1)
  operator <- sample(c(" + ", " - ", " * ", ":", "/", " %in% ", "^", "-"), 1, prob = c(8, 2, 4, 5, 2, 2, 1.5, 0.5))
  joined <- switch(operator,
    "^" = sprintf("(%s + %s)^%d", left, expression_of(depth - 1), sample(2:3, 1)),
    "-" = paste0("-", left),
    paste0(left, operator, expression_of(depth - 1)))
  if (runif(1) < 0.5) paste0("(", joined, ")") else joined
}
mixable <- lines_of("log(z); poly(x, 2); ns(z, 2); scale(p); I(x^2); I(k > 2); factor(k %% 3); cbind(x, p); y")
generated <- replicate(330, paste0("y ~ ", expression_of(sample(2:3, 1)), sample(c("", "", "", " - 1", " + 0"), 1)))

# An irregularly weighted sum per column, and last the offset's, over the complete rows.
sums <- function(x) {
  complete <- rowSums(is.na(x)) == 0
  I(unname(signif(colSums((x * (2 + sin(seq_len(nrow(x)))))[complete, , drop = FALSE]), 12)))
}
with_offset <- function(x, frame) cbind(x, model.offset(frame))
on_new_rows <- function(fit, data) {
  predictors <- delete.response(terms(fit))
  frame <- model.frame(predictors, data, na.action = na.pass, xlev = fit$xlevels)
  with_offset(model.matrix(predictors, frame, contrasts.arg = fit$contrasts), frame)
}
record <- function(formula) {
  fit <- tryCatch(lm(eval(str2lang(formula)), d), error = function(e) NULL)
  if (is.null(fit)) return(list(formula = formula, refused = TRUE))
  x <- with_offset(model.matrix(fit), fit$model)
  case <- list(formula = formula, names = I(as.character(names(coef(fit)))), nobs = nrow(x), sums = sums(x))
  # R learns some terms afresh from new rows. Its predictions are kept only where it reproduces the fitted rows.
  reproduces <- function(at, beside = NULL) {
    isTRUE(all.equal(c(on_new_rows(fit, rbind(d[rownames(x)[at], ], beside))[seq_along(at), ]), c(x[at, ])))
  }
  try(silent = TRUE, if (reproduces(1:5) && reproduces(6:8) && reproduces(seq_len(nrow(x)), new[rep(1:14, 9), ])) {
    predicted <- on_new_rows(fit, new)
    case <- c(case, list(new_missing = I(unname(which(rowSums(is.na(predicted)) > 0)) - 1), new_sums = sums(predicted)))
  })
  case
}
cases <- lapply(unique(c(paste("y ~", calls), awkward, generated)), record)
cases <- Filter(function(case) length(case$names) <= 30, cases)

marks <- strsplit("_-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$ 019aAbBeEoOsSzZ\u00e9\u00c9\u00e8\u00ea\u00eb\u00e0\u00e4\u00c5\u00e7\u00f1\u00f6\u00f8\u00df\u00e6\u0142\u0161\u03b1\u0416", "")[[1]]
letters_only <- tail(marks, 30)
words <- c(marks, replicate(200, paste(sample(marks, 2), collapse = "")),
           replicate(500, paste(sample(letters_only, sample(2:3, 1), TRUE), collapse = "")), "ss", "ae", "af", "st", "oe")
cases <- c(list(list(sorted = sort(unique(words)))), cases)
writeLines(vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = NA), "formulas.jsonl", useBytes = TRUE)
