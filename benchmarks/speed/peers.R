# The simulation in peers.py, for SimDesign. Prints its CPU seconds.
suppressMessages(library(SimDesign))

generate <- function(condition, fixed_objects) rnorm(12, 1.7, sqrt(2))

analyse <- function(condition, dat, fixed_objects) {
  v <- var(dat)
  c(mean = mean(dat), var = v, sd = sqrt(v))
}

summarise <- function(condition, results, fixed_objects) colMeans(results)

time <- system.time(runSimulation(
  createDesign(n = 12), as.integer(commandArgs(TRUE)), generate, analyse, summarise, verbose = FALSE, save = FALSE
))
cat(time[["user.self"]] + time[["sys.self"]])
