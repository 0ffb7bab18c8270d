# The study in comparison.py, for SimDesign. Prints its CPU seconds.
suppressMessages(library(SimDesign))

clip <- function(x, low, high) pmin.int(pmax.int(x, low), high)

methods <- list(
  mean = function(x) c(mean(x), sd(x) / sqrt(length(x))),
  trimmed = function(x) {
    x <- sort.int(x)
    n <- length(x)
    cut <- n %/% 5
    c(mean(x[(cut + 1):(n - cut)]), sd(clip(x, x[cut + 1], x[n - cut])) / (0.6 * sqrt(n)))
  },
  huber = function(x) {
    centre <- median(x)
    limit <- 2 * median(abs(x - centre))
    for (step in 1:3) centre <- centre + mean(clip(x - centre, -limit, limit))
    c(centre, sqrt(sum(clip(x - centre, -limit, limit)^2)) / sum(abs(x - centre) < limit))
  }
)

generate <- function(condition, fixed_objects) rt(condition$n, condition$df)

analyse <- function(condition, dat, fixed_objects) unlist(lapply(methods, function(method) method(dat)))

summarise <- function(condition, results, fixed_objects) {
  estimates <- as.matrix(results[, c(1, 3, 5)])
  se <- as.matrix(results[, c(2, 4, 6)])
  c(bias = colMeans(estimates), empirical_se = apply(estimates, 2, sd), mse = colMeans(estimates^2),
    model_se = sqrt(colMeans(se^2)), coverage = colMeans(abs(estimates) <= 1.96 * se))
}

time <- system.time(runSimulation(
  createDesign(n = c(30, 100), df = c(3, 30)), as.integer(commandArgs(TRUE)), generate, analyse, summarise,
  verbose = FALSE, save = FALSE
))
cat(time[["user.self"]] + time[["sys.self"]])
