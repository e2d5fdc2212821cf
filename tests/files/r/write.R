# Writes the files beside it: Rscript write.R
d <- data.frame(
  y = c(1.5, 2, NA, 4), n = c(1L, NA, 3L, 4L), flag = c(TRUE, NA, FALSE, TRUE), text = c("\u00e9", NA, "NA", "x"),
  level = factor(c("low", "high", NA, "mid"), c("low", "mid", "high")), rank = ordered(c("b", "a", "b", "a"), c("b", "a")),
  day = as.Date("2024-01-31") + c(0, 1, NA, 3), time = as.POSIXct("2024-01-31 10:00", tz = "Europe/Paris") + 0:3,
  row.names = c("a", "b", "c", "d")
)
d$answer <- structure(c(1, 2, 2, 1), labels = c(yes = 2, no = 1), class = c("haven_labelled", "vctrs_vctr", "double"))
d$scaled <- scale(c(1, 2, 3, 6), scale = FALSE)
d$pair <- cbind(left = 1:4, right = 5:8)
d$nested <- list(1, 2:3, "a", NULL)
saveRDS(d, "kinds.rds", compress = "xz")

tibble <- structure(warpbreaks, class = c("tbl_df", "tbl", "data.frame"))
fit <- lm(breaks ~ tension, warpbreaks)
print(coef(fit))
save(tibble, women, fit, file = "several.RData")
saveRDS(1:3, "vector.rds")
