# Writes the files in this folder. It needs the packages bit64 and haven.
fits <- data.frame(
  rep = 1:3,
  method = factor(c("N(0,1)", "say \"t\"; 5 df", "N(0,1)")),
  b = c(0.25, -1234.5, NA),
  error = ""
)
write.table(fits, "table.txt")
write.table(fits, "table-tabs.txt", sep = "\t", na = "")
write.table(fits, "table-commas.txt", sep = ",")
write.table(fits, "table-decimal-comma.txt", dec = ",")
write.csv(fits, "write-csv.csv")
write.csv2(fits, "write-csv2.csv")

fits$seed <- bit64::as.integer64(c("9007199254740993", "-5", NA))
fits$visits <- haven::labelled(c(0, 1, 2), c(None = 0))
fits$arm <- factor(c("a", NA, "b"))
fits$converged <- c(TRUE, NA, FALSE)
fits$count <- c(1L, NA, 3L)
fits$day <- as.Date("2020-01-01") + 0:2
fits$warnings <- list(NULL, c("a", "b"), quote(f(x)))
fits$limits <- matrix(1:6, 3, dimnames = list(NULL, c("low", "high")))
fits$nested <- data.frame(x = 1:3, y = 4:6)
fits$root <- complex(real = 1:3, imaginary = 1)
fits$fit <- list(y ~ x, function(x) x, new.env())
saveRDS(fits, "odd-columns.rds")
model <- lm(dist ~ speed, head(cars))
design <- data.frame(n = 1:2)
save(design, model, fits, file = "odd-objects.RData")

haven::write_dta(data.frame(
  method = haven::labelled(c(1, 2, 1), c("N(0,1)" = 1, "say \"t\"; 5 df" = 2)),
  b = c(0.25, -1234.5, haven::tagged_na("a")),
  visits = haven::labelled(c(0, 1, 2), c(None = 0)),
  twice = haven::labelled(c(1, 2, 3), c(same = 1, same = 2)),
  day = structure(c(0, 1e9, NA), class = "Date")
), "labelled.dta")
