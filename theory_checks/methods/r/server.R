# Answers the requests of process.py until its pipe closes. The users' code cannot see or replace what is defined here.
local(envir = new.env(parent = baseenv()), {
  pipes <- commandArgs(trailingOnly = TRUE)
  requests <- file(pipes[1], "rb", raw = TRUE)
  answers <- file(pipes[2], "wb", raw = TRUE)
  loaded <- list()

  # Each piece of code has an environment of its own, and the same random state in every process.
  load <- function(code, name) {
    home <- new.env(parent = globalenv())
    set.seed(0)
    value <- eval(parse(text = code, keep.source = FALSE, encoding = "UTF-8"), home)
    # Not get(name, home), which would answer a misspelt name with one of R's own functions.
    f <- if (is.null(name)) value else home[[name]]
    if (!is.function(f)) {
      stop(if (is.null(name)) "the value of the code is not a function" else paste("the file defines no function", name))
    }
    loaded[[length(loaded) + 1]] <<- list(f = f, home = home)
    NULL
  }

  # The call is f(x1, x2), and does not hold the data, which a test would deparse for its title.
  call <- function(number, seed, arguments) {
    symbols <- sprintf("x%d", seq_along(arguments))
    expression <- as.call(c(quote(.f), `names<-`(lapply(symbols, as.name), names(arguments))))
    home <- loaded[[number]]$home
    set.seed(seed)
    plain(eval(expression, c(`names<-`(arguments, symbols), .f = loaded[[number]]$f), home), home)
  }

  # A method of as.character or as.double may keep attributes, as that of Date keeps names.
  strip_attributes <- function(x) `attributes<-`(x, NULL)
  text <- function(x) if (!is.null(x)) enc2utf8(as.character(strip_attributes(as.character(x))))
  numbers <- function(x) if (!is.null(x)) as.double(strip_attributes(as.double(x)))
  values <- function(x) if (is.numeric(x) || is.logical(x) || inherits(x, "difftime")) numbers(x) else text(x)

  # A value as nested lists of doubles and text, with no attributes. What has no such form, as a function, is NULL.
  plain <- function(x, home) {
    if (is.data.frame(x)) {
      if (any(vapply(x, function(column) length(dim(column)) == 2, TRUE))) x <- expand_matrix_columns(x)
      rows <- if (.row_names_info(x) > 0) text(rownames(x))
      list("table", lapply(unname(as.list(x)), values), text(names(x)), rows)
    } else if (inherits(x, "htest")) {
      test(x)
    } else if (inherits(x, "POSIXlt")) {
      plain(as.POSIXct(x), home)
    } else if (is.list(x) && startsWith(class(x)[1], "summary.") && is.matrix(x[["coefficients"]])) {
      plain(x[["coefficients"]], home)
    } else if (is.numeric(x) && length(x) == 2 && length(attr(x, "conf.level")) == 1) {
      list("interval", numbers(x), numbers(attr(x, "conf.level")))
    } else if (!is.null(fit <- model(x, home))) {
      fit
    } else if (is.list(x)) {
      if (anyDuplicated(names(x))) stop("the names in the returned list must all differ")
      list("list", lapply(unname(as.list(unclass(x))), plain, home), text(names(x)))
    } else if (is.null(x) || !is.atomic(x)) {
      NULL
    } else if (length(dim(x)) > 1) {
      labels <- if (is.matrix(x)) dimnames(x)
      list("array", values(x), numbers(dim(x)), text(labels[[1]]), text(labels[[2]]))
    } else {
      list("vector", values(x), text(names(x)))
    }
  }

  expand_matrix_columns <- function(x) do.call(data.frame, c(as.list(x), check.names = FALSE))

  # For two samples, t.test and prop.test give both estimates, but the interval of their difference.
  test <- function(x) {
    estimate <- x[["estimate"]]
    is_two_samples <- identical(names(estimate), c("prop 1", "prop 2")) || grepl("Two Sample t-test", x$method[1])
    if (length(estimate) == 2 && isTRUE(is_two_samples)) estimate <- c(difference = estimate[[1]] - estimate[[2]])
    if (length(estimate) != 1) estimate <- NULL
    interval <- x[["conf.int"]]
    list(
      "test", text(names(estimate)), numbers(estimate), numbers(x[["stderr"]]),
      numbers(interval), numbers(attr(interval, "conf.level")), numbers(x[["p.value"]])
    )
  }

  # The generics are called from the code's own environment, to find the methods that it defines.
  model <- function(x, home) {
    if (is.atomic(x) || !isS4(x) && !(is.list(x) && is.object(x))) return(NULL)
    generics <- if (isS4(x)) "stats4" else "stats"
    ask <- function(generic) eval(quote(f(x)), list(f = getExportedValue(generics, generic), x = x), home)
    estimate <- ask("coef")
    if (is.null(estimate)) return(NULL)
    if (!is.numeric(estimate) || length(dim(estimate)) > 1) {
      stop("coef() of a ", class(x)[1], " is not a vector. Return list(estimate = ..., se = ...)")
    }
    has_method <- function(class) !is.null(utils::getS3method("vcov", class, optional = TRUE, envir = home))
    se <- if (isS4(x) || any(vapply(class(x), has_method, TRUE))) sqrt(diag(as.matrix(ask("vcov"))))
    # vcov may have more parameters, as survreg's scale, or fewer, as arima's with some fixed.
    by_name <- !is.null(names(se)) && !is.null(names(estimate)) && !identical(names(se), names(estimate))
    list("model", text(names(estimate)), numbers(estimate), numbers(if (by_name) se[names(estimate)] else se), df(x))
  }

  # As in the model's summary: t where the dispersion is estimated from the residuals, and otherwise normal.
  df <- function(x) {
    is_known <- inherits(x, "negbin") || inherits(x, "glm") && x$family$family %in% c("binomial", "poisson")
    residual <- if (inherits(x, c("lm", "nls")) && !is_known) stats::df.residual(x)
    if (inherits(x, "gls")) residual <- x$dims$N - x$dims$p
    if (isTRUE(residual >= 0)) as.double(residual) else Inf
  }

  repeat {
    request <- tryCatch(unserialize(requests), error = function(closed) quit("no"))
    warned <- character()
    note <- function(warning) {
      warned <<- c(warned, text(conditionMessage(warning)))
      tryInvokeRestart("muffleWarning")
    }
    answer <- tryCatch(
      withCallingHandlers(list(do.call(request[[1]], request[-1]), NULL), warning = note),
      error = function(error) list(NULL, text(paste(conditionMessage(error), collapse = " ")))
    )
    # The length comes first, so that Python consumes the whole message whatever it holds.
    bytes <- serialize(c(answer, list(warned)), NULL, version = 2)
    writeBin(as.double(length(bytes)), answers, endian = "big")
    writeBin(bytes, answers)
    flush(answers)
  }
})
