# Installs this bundle with base R alone:
#
#   Rscript --no-init-file install.R [--r-library DIR] [--prefix DIR] [--backend NAME] [--base DIR]
#                                    [--no-check] [--force] [--reinstall]
#
# It does what `python3 install.pyz` does, from install.dcf in place of the manifest, and has the same exit codes.
# Everything is verified and staged first, then renamed into place; a journal lets the next run undo a cut-off rename.

fail <- function(status, what, ..., hint = NULL) {
  text <- paste(c(paste("error:", what), sprintf("  %s", c(...)), sprintf("hint: %s", hint)), collapse = "\n")
  stop(structure(class = c("refusal", "error", "condition"), list(message = text, call = NULL, status = status)))
}

usage <- "--r-library DIR, --prefix DIR, --backend NAME, --base DIR, --no-check, --force and --reinstall"

read_arguments <- function(words) {
  if (any(words %in% c("--help", "-h"))) {
    cat("Installs this bundle. The options are ", usage, ".\n", sep = "")
    quit()
  }
  words <- unlist(lapply(words, function(word) {
    if (grepl("^--[a-z-]+=", word)) c(sub("=.*", "", word), sub("^[^=]*=", "", word)) else word
  }))
  given <- list()
  while (length(words)) {
    name <- sub("^--", "", words[1])
    takes_value <- name %in% c("r-library", "prefix", "backend", "base")
    if (!(takes_value && length(words) > 1 || name %in% c("no-check", "force", "reinstall"))) {
      fail(2, paste("cannot understand", words[1]), hint = paste("the options are", usage))
    }
    given[[name]] <- if (takes_value) c(if (name == "base") given[[name]], words[2]) else TRUE
    words <- words[-seq_len(1 + takes_value)]
  }
  given
}

sha256 <- function(path) {
  if (exists("sha256sum", asNamespace("tools"))) return(unname(get("sha256sum", asNamespace("tools"))(path)))
  tools <- list(sha256sum = shQuote(path), shasum = c("-a", "256", shQuote(path)),
                certutil = c("-hashfile", shQuote(path), "SHA256"))
  tool <- names(tools)[nzchar(Sys.which(names(tools)))][1]
  if (is.na(tool)) fail(1, "cannot verify the bundle", hint = "it takes R 4.5, sha256sum, shasum or certutil")
  lines <- gsub("[ \\\\]", "", suppressWarnings(system2(tool, tools[[tool]], stdout = TRUE)))
  tolower(substr(grep("^[0-9A-Fa-f]{64}", lines, value = TRUE)[1], 1, 64))
}

damage <- function(path, expected, name) {
  if (!file.exists(path)) paste("missing:", name)
  else if (!identical(sha256(path), unname(expected))) paste("altered:", name)
}

resend <- function(names) {
  sprintf("to have just these files sent again, run `bundle pack BUNDLE --only %s -o DIR` where it was fetched",
          paste(names, collapse = ","))
}

read_plan <- function(bundle) {
  if (!file.exists(file.path(bundle, "SHA256SUMS"))) fail(5, "SHA256SUMS is missing", hint = resend("SHA256SUMS"))
  lines <- readLines(file.path(bundle, "SHA256SUMS"), warn = FALSE)
  sums <- structure(substr(lines, 1, 64), names = substring(lines, 67))
  problem <- damage(file.path(bundle, "install.dcf"), sums["install.dcf"], "install.dcf")
  if (length(problem)) fail(5, "the bundle is not whole", problem, hint = resend("install.dcf"))
  fields <- c("Environment", "Backend", "Platform", "Glibc", "RSeries", "RVersion", "Compiled", "CudaToolkit", "Role",
              "Name", "Version", "File", "Size", "SHA256")
  plan <- as.data.frame(read.dcf(file.path(bundle, "install.dcf"), fields), stringsAsFactors = FALSE)
  listed <- sums[plan$File]
  if (any(!is.na(listed) & listed != plan$SHA256)) fail(5, "SHA256SUMS and install.dcf disagree")
  if (any(escapes(plan$File) | !grepl("^[A-Za-z][A-Za-z0-9.]*$", plan$Name))) fail(5, "install.dcf is not safe")
  plan
}

escapes <- function(names) grepl("^/|^.:|\\\\|(^|/)\\.\\.(/|$)", names)

misfit <- function(row) {
  system <- switch(Sys.info()[["sysname"]], Darwin = "macos", Windows = "windows", "linux")
  cpu <- if (R.version$arch == "aarch64" && system == "macos") "arm64" else R.version$arch
  platform <- paste0(system, "-", cpu)
  series <- sub("^([0-9]+\\.[0-9]+).*", "\\1", format(getRversion()))
  if (platform != row$Platform) return(sprintf("it is for %s; this machine is %s", row$Platform, platform))
  if (!is.na(row$RSeries) && row$RSeries != series) return(sprintf("it is for R %s; this is R %s", row$RSeries, series))
  if (!is.na(row$RVersion) && getRversion() < row$RVersion) return(paste("it needs R", row$RVersion, "or later"))
  if (!is.na(row$Glibc) && nzchar(Sys.which("getconf"))) {
    glibc <- sub("glibc ", "", system2("getconf", "GNU_LIBC_VERSION", stdout = TRUE))
    if (numeric_version(glibc) < row$Glibc) return(sprintf("it needs glibc %s; this machine has %s", row$Glibc, glibc))
  }
  ""
}

choose <- function(plan, given) {
  heads <- plan[!duplicated(plan$Environment), ]
  if (!is.null(given$backend)) heads <- heads[given$backend == heads$Backend | given$backend == heads$Environment, ]
  backends <- paste("give --backend", paste(unique(plan$Backend), collapse = " or "))
  if (!nrow(heads)) fail(2, paste("this bundle has no backend", given$backend), hint = backends)
  reasons <- vapply(seq_len(nrow(heads)), function(index) misfit(heads[index, ]), "")
  if (all(nzchar(reasons)) && is.null(given$force)) {
    fail(6, "the bundle does not fit this machine", paste0(heads$Environment, ": ", reasons),
         hint = "fetch again for this machine")
  }
  if (!all(nzchar(reasons))) heads <- heads[!nzchar(reasons), ]
  if (nrow(heads) != 1) fail(2, "say which build to install", hint = backends)
  plan[plan$Environment == heads$Environment, ]
}

# The verified path of each file: in its place in one of the folders, or there under another name.
locate <- function(plan, folders) {
  paths <- vapply(seq_len(nrow(plan)), function(index) {
    placed <- file.path(folders, plan$File[index])
    files <- list.files(folders, recursive = TRUE, full.names = TRUE)
    alike <- files[file.size(files) == as.numeric(plan$Size[index])]
    c(Find(function(path) identical(sha256(path), plan$SHA256[index]), union(intersect(placed, alike), alike)), "")[1]
  }, "")
  lost <- plan$File[!nzchar(paths)]
  if (length(lost)) {
    carried <- lost %in% substring(readLines(file.path(folders[1], "SHA256SUMS"), warn = FALSE), 67)
    fail(5, "the bundle is not whole", paste(ifelse(file.exists(file.path(folders[1], lost)), "altered:", "missing:"), lost),
         hint = c(if (any(carried)) resend(lost[carried]),
                  if (!all(carried)) "an update that goes where its base is not installed needs --base DIR"))
  }
  paths
}

all_files <- function(folder) list.files(folder, all.files = TRUE, no.. = TRUE)
is_link <- function(path) isTRUE(nzchar(Sys.readlink(path), keepNA = TRUE))
present <- function(path) file.exists(path) || is_link(path)
is_folder <- function(path) dir.exists(path) && !is_link(path)

# The renames that merge `staged` into `live`, as rows of from and to. What is in their way goes to `aside`.
arrivals <- function(staged, live, aside, gone = character()) {
  if (!present(live) || live %in% gone) return(cbind(staged, live))
  if (is_folder(staged) && dir.exists(live)) {
    return(do.call(rbind, lapply(all_files(staged), function(name) {
      arrivals(file.path(staged, name), file.path(live, name), aside, gone)
    })))
  }
  rbind(c(live, tempfile("old", aside)), c(staged, live))
}

move_all <- function(moves) {
  for (index in seq_len(NROW(moves))) {
    if (!file.rename(moves[index, 1], moves[index, 2])) fail(1, paste("cannot move", moves[index, 1]))
  }
}

undo <- function(journal) {
  if (!file.exists(journal)) return()
  moves <- readRDS(journal)
  for (index in rev(seq_len(NROW(moves)))) {
    if (present(moves[index, 2]) && !present(moves[index, 1])) move_all(moves[index, 2:1, drop = FALSE])
  }
  unlink(journal)
}

unpack <- function(archive, role, work, tree) {
  names <- utils::unzip(archive, list = TRUE)$Name
  if (any(escapes(names))) fail(5, paste(basename(archive), "has a member that would land outside the destination"))
  folder <- tempfile("unpacked", work)
  # R's own unzip loses links, and cuts members short at 4 GB.
  program <- if (nzchar(Sys.which("unzip"))) "unzip" else "internal"
  tryCatch(utils::unzip(archive, exdir = folder, unzip = program), warning = function(warning) {
    fail(1, paste("cannot unpack", basename(archive)), conditionMessage(warning), hint = "is the disk full?")
  })
  links <- Sys.readlink(file.path(folder, names))
  if (any(escapes(links[!is.na(links)]))) fail(5, paste(basename(archive), "has a link that leaves its folder"))
  top <- all_files(folder)
  if (length(top) == 1 && top != "lib" && dir.exists(file.path(folder, top))) folder <- file.path(folder, top)
  flat <- role == "lantern" && !dir.exists(file.path(folder, "lib"))
  move_all(arrivals(folder, if (flat) file.path(tree, "lib") else tree, work))
}

users_renviron <- function() Sys.getenv("R_ENVIRON_USER", "~/.Renviron")
renviron_line <- function(name, value) sprintf('%s="%s"', name, gsub('"', '\\"', value, fixed = TRUE))

# Runs `code` as if the user had added `settings` to their .Renviron, which overrides plain variables in each new R.
with_settings <- function(settings, code) {
  settings <- c(settings, TORCH_INSTALL = "0")
  copy <- tempfile("Renviron")
  users_lines <- if (file.exists(users_renviron())) readLines(users_renviron(), warn = FALSE)
  writeLines(c(users_lines, renviron_line(names(settings), settings)), copy)
  settings <- c(settings, R_ENVIRON_USER = copy)
  before <- Sys.getenv(names(settings), NA, names = TRUE)
  on.exit({
    Sys.unsetenv(names(before))
    for (name in names(before)[!is.na(before)]) do.call(Sys.setenv, as.list(before[name]))
  })
  do.call(Sys.setenv, as.list(settings))
  code
}

# conda's R names compilers that lie in its own environment, which need not have been activated.
find_conda_compilers <- function() {
  prefix <- dirname(dirname(R.home()))
  if (!dir.exists(file.path(prefix, "conda-meta"))) return()
  Sys.setenv(PATH = paste(file.path(prefix, "bin"), Sys.getenv("PATH"), sep = .Platform$path.sep))
}

missing_build_tools <- function() {
  is_absent <- function(command) !nzchar(Sys.which(sub(" .*", "", command)))
  headers <- if (!file.exists(file.path(R.home("include"), "R.h"))) paste("R's headers, in", R.home("include"))
  make <- Sys.getenv("MAKE", "make")
  if (is_absent(make)) return(c(headers, make))
  compilers <- vapply(c("CC", "CXX"), function(name) {
    utils::tail(c("", system2(file.path(R.home("bin"), "R"), c("CMD", "config", name), stdout = TRUE)), 1)
  }, "")
  c(headers, sprintf("the compiler %s", sub(" .*", "", compilers[is_absent(compilers)])))
}

# Says what is amiss before any work is done.
look_ahead <- function(plan, library, given) {
  compiled <- plan$Name[!is.na(plan$Compiled)]
  missing <- if (length(compiled) && is.null(given$force)) missing_build_tools()
  if (length(missing)) {
    fail(6, paste("R cannot compile", toString(compiled), "on this machine"), paste("it lacks", missing),
         hint = "load a compiler's module, or fetch again with binary packages")
  }
  nvcc <- c(Sys.which("nvcc"), file.path(c(Sys.getenv(c("CUDA_HOME", "CUDA_PATH")), "/usr/local/cuda"), "bin", "nvcc"))
  if (nrow(plan) && !is.na(plan$CudaToolkit[1]) && !any(file.exists(nvcc))) {
    message("warning: this build needs the CUDA toolkit ", plan$CudaToolkit[1], ", and none was found")
  }
  for (index in which(plan$Role == "r-package")) {
    description <- file.path(library, plan$Name[index], "DESCRIPTION")
    old <- if (file.exists(description)) read.dcf(description, "Version")[1] else "0"
    if (utils::compareVersion(old, plan$Version[index]) > 0) {
      message("warning: ", plan$Name[index], " ", old, " in ", library, " is downgraded to ", plan$Version[index])
    }
  }
}

# Returns a command's output, with its exit status as an attribute, and names each file as it is compiled.
run_showing_progress <- function(command) {
  command <- paste(command, "2>&1")
  if (.Platform$OS.type == "windows") command <- paste0('"', command, '"')  # cmd.exe drops the outermost quotes
  connection <- pipe(command, "r")
  output <- character()
  while (length(line <- readLines(connection, 1, warn = FALSE))) {
    output <- c(output, line)
    if (grepl(" -c +[^ ]+", line, useBytes = TRUE)) message("  compiling ", sub(".* -c +([^ ]+).*", "\\1", line))
  }
  structure(output, status = close(connection))
}

install_package <- function(file, staging, library, work) {
  message("Installing ", basename(file))
  libraries <- paste(c(staging, library, .libPaths()), collapse = .Platform$path.sep)
  words <- c(file.path(R.home("bin"), "R"), "CMD", "INSTALL", paste0("--library=", staging), file)
  command <- paste(shQuote(words), collapse = " ")
  output <- with_settings(c(R_LIBS = libraries, TORCH_LOAD = "0", TMPDIR = work), run_showing_progress(command))
  if (!identical(attr(output, "status"), 0L)) {
    fail(1, paste("R could not install", basename(file)), utils::tail(output, 12), hint = "R's own words are above")
  }
}

# A prefix may be shared, so only what libtorch is known to ship counts.
unrecorded_libraries <- function(home, ours_alone) {
  found <- list.files(file.path(home, "lib"), "\\.(so(\\.[0-9.]+)?|a|dylib|dll|lib)$")
  torch <- "^(lib)?(torch(_(cpu|cuda\\w*|hip|xpu|python|global_deps))?|c10(_\\w+)?|caffe2_\\w+|lantern)\\."
  vendored <- paste0("^(lib)?(cu(dart|blas|dnn|fft|file|pti|rand|solver|sparse)|nccl|",
                     "nv(rtc|ToolsExt|JitLink|fuser|shmem)|gomp-|amdhip|hip|roc|rccl|MIOpen)")
  unpacked_here <- file.exists(file.path(home, "build-version"))
  file.path("lib", found[ours_alone | grepl(torch, found) | unpacked_here & grepl(vendored, found)])
}

# A receipt holds the hashes of the bundle's files that a folder came from, and the sizes of the files that they gave.
receipt_in <- function(folder, name) file.path(folder, paste0(".bundler-", name, ".rds"))

write_receipt <- function(folder, name, hashes) {
  files <- list.files(folder, recursive = TRUE, all.files = TRUE)
  saveRDS(list(hashes = hashes, files = files, sizes = file.size(file.path(folder, files))), receipt_in(folder, name))
}

read_receipt <- function(folder, name) {
  if (!file.exists(receipt_in(folder, name))) return(NULL)
  receipt <- readRDS(receipt_in(folder, name))
  c(receipt, intact = identical(file.size(file.path(folder, receipt$files)), receipt$sizes))
}

is_identical <- function(folder, name, hashes) {
  receipt <- read_receipt(folder, name)
  isTRUE(receipt$intact) && identical(receipt$hashes, hashes)
}

# Base R has no file locks, but making a folder succeeds for only one process.
lock <- function(folder) {
  mine <- c(Sys.info()[["nodename"]], Sys.getpid())
  for (second in 1:3600) {
    if (dir.create(folder, showWarnings = FALSE)) return(writeLines(mine, file.path(folder, "owner")))
    owner <- tryCatch(readLines(file.path(folder, "owner")), condition = function(condition) NULL)
    # On Windows, pskill would end the process whatever the signal.
    askable <- length(owner) == 2 && owner[1] == mine[1] && .Platform$OS.type == "unix"
    if (askable && !tools::pskill(as.integer(owner[2]), 0L)) unlink(folder, recursive = TRUE)
    else if (second == 1) message("Waiting for another install. If there is none, delete ", folder)
    Sys.sleep(1)
  }
  fail(1, "another install is still running", hint = paste("if it is not, delete", folder))
}

torch_folder <- function(plan, library, given) {
  if (any(plan$Role == "r-package" & plan$Name == "torch")) return(file.path(library, "torch"))
  folder <- find.package("torch", c(normalizePath(library, "/", FALSE), .libPaths()), quiet = TRUE)[1]
  release <- plan$Version[plan$Role == "lantern"]
  if (is.na(folder) && is.null(given$prefix)) {
    fail(6, "the R package torch is not installed, and this bundle does not carry it",
         hint = paste("install torch", release, "first, or give --prefix for the libraries"))
  }
  version <- if (is.na(folder)) release else read.dcf(file.path(folder, "DESCRIPTION"), "Version")[1]
  if (version != release && is.null(given$force)) {
    fail(6, "this lantern belongs to another release of R torch",
         sprintf("it is for %s; %s is %s", release, folder, version),
         hint = paste0("fetch again with `--kind r torch==", version, "`"))
  }
  folder
}

writable <- function(folder, flag, bundle) {
  if (file.exists(folder) && !dir.exists(folder)) fail(2, paste(folder, "is a file"), hint = paste("give", flag, "a folder"))
  existing <- folder
  while (!dir.exists(existing)) existing <- dirname(existing)
  if (startsWith(paste0(normalizePath(existing, "/"), "/"), paste0(bundle, "/"))) {
    fail(2, paste(folder, "is inside the bundle"), hint = paste("give", flag, "a folder elsewhere"))
  }
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  if (file.access(folder, 2) != 0) fail(6, paste(folder, "is read-only"), hint = paste("give", flag, "a folder of your own"))
  normalizePath(folder, "/")
}

# The rows of the plan that are not installed already. A new torch package needs its libraries laid out again.
to_install <- function(plan, library, home, in_package) {
  is_package <- plan$Role == "r-package"
  wanted <- !mapply(is_identical, file.path(library, plan$Name), "package", plan$SHA256, USE.NAMES = FALSE)
  new_torch <- in_package && any(wanted & is_package & plan$Name == "torch")
  wanted[!is_package] <- new_torch || !is_identical(home, "libraries", plan$SHA256[!is_package])
  plan[wanted, ]
}

# Returns the names of what it installed.
change <- function(plan, folders, library, home, in_package, given) {
  home_work <- file.path(if (in_package) dirname(home) else home, ".bundler-r")
  work <- if (any(plan$Role == "r-package")) file.path(library, ".bundler-r") else home_work
  journal <- file.path(work, "journal")
  tidy <- function() {
    undo(journal)
    unlink(c(work, home_work), recursive = TRUE, force = TRUE)
  }
  lock(paste0(work, ".lock"))
  on.exit({
    tidy()
    unlink(paste0(work, ".lock"), recursive = TRUE)
  })
  tidy()
  if (is.null(given$reinstall)) plan <- to_install(plan, library, home, in_package)
  look_ahead(plan, library, given)
  paths <- locate(plan, folders)
  packages <- which(plan$Role == "r-package")
  archives <- which(plan$Role != "r-package")
  staging <- file.path(work, "library")
  tree <- file.path(home_work, "tree")
  for (folder in c(staging, tree)) dir.create(folder, recursive = TRUE)
  for (index in archives) unpack(paths[index], plan$Role[index], home_work, tree)
  for (index in packages) {
    named <- file.path(work, basename(plan$File[index]))  # R goes by the name, which a scanner may have changed
    file.copy(paths[index], named)
    install_package(named, staging, library, work)
    write_receipt(file.path(staging, plan$Name[index]), "package", plan$SHA256[index])
  }
  new_torch <- in_package && "torch" %in% plan$Name[packages]
  # The package has lantern's headers too, and keeps its own: in two receipts, a file would look altered in one.
  spared <- if (in_package) read_receipt(if (new_torch) file.path(staging, "torch") else home, "package")$files
  spared <- grep("^lib/", as.character(spared), value = TRUE, invert = TRUE)
  unlink(file.path(tree, spared))
  if (length(archives)) write_receipt(tree, "libraries", plan$SHA256[archives])
  moves <- NULL
  if (new_torch) {
    move_all(arrivals(tree, file.path(staging, "torch"), work))
  } else if (length(archives)) {
    receipt <- read_receipt(home, "libraries")
    old <- file.path(home, union(receipt$files, if (!isTRUE(receipt$intact)) unrecorded_libraries(home, in_package)))
    old <- Filter(present, setdiff(old, file.path(home, spared)))
    moves <- rbind(cbind(old, file.path(home_work, seq_along(old))), arrivals(tree, home, home_work, old))
  }
  for (name in plan$Name[packages]) {
    live <- file.path(library, name)
    moves <- rbind(moves, if (present(live)) c(live, tempfile("old", work)), c(file.path(staging, name), live))
  }
  saveRDS(moves, paste0(journal, ".partial"))
  file.rename(paste0(journal, ".partial"), journal)
  move_all(moves)
  unlink(journal)
  plan$Name
}

is_same_folder <- function(one, other) normalizePath(one, "/", FALSE) == normalizePath(other, "/", FALSE)

# In an R that is started as the user will start it, once they have added `settings` to their .Renviron.
check <- function(home, settings) {
  run <- function(code, ...) with_settings(settings, suppressWarnings(
    system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(c(code, ...))), stdout = TRUE, stderr = TRUE)
  ))
  users_home <- Sys.getenv("TORCH_HOME")
  stale <- if (nzchar(users_home) && !"TORCH_HOME" %in% names(settings) && !is_same_folder(users_home, home)) {
    paste("TORCH_HOME is set, so R torch looks in", users_home, "and not in", home)
  }
  output <- run("library(torch); stopifnot(as.numeric(torch_tensor(c(1, 2))$sum()) == 3)")
  if (is.null(attr(output, "status"))) {
    if (length(stale)) message("warning: ", stale)
    return(cat("ok: make a tensor in R\n"))
  }
  what <- "torch is installed, but cannot make a tensor"
  if (length(stale)) {
    fail(1, what, stale, hint = paste("unset it, or end ~/.Renviron with", renviron_line("TORCH_HOME", home)))
  }
  # R torch hides why lantern did not load, so ask the loader itself.
  loaded <- run("dyn.load(commandArgs(TRUE))", list.files(file.path(home, "lib"), "lantern\\.", full.names = TRUE)[1])
  fail(1, what, if (is.null(attr(loaded, "status"))) output else loaded)
}

main <- function() {
  given <- read_arguments(commandArgs(TRUE))
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1])
  bundle <- dirname(normalizePath(gsub("~+~", " ", script, fixed = TRUE), "/"))
  plan <- choose(read_plan(bundle), given)
  folders <- c(bundle, normalizePath(as.character(given$base), "/", mustWork = FALSE))
  usual <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1])
  library <- c(given[["r-library"]], usual[!is.na(usual) & usual != "NULL"], .libPaths())[1]
  if (any(plan$Role == "r-package")) library <- writable(library, "--r-library", bundle)
  torch <- torch_folder(plan, library, given)
  in_package <- is.null(given$prefix) || all(plan$Role == "r-package")
  home <- if (in_package) torch else writable(given$prefix, "--prefix", bundle)
  if (in_package) writable(dirname(home), "--prefix", bundle)
  setwd(tempdir())  # each R that this starts would run a stray .Rprofile in the current folder
  find_conda_compilers()
  changed <- change(plan, folders, library, home, in_package, given)
  cat(if (length(changed)) paste("Installed", toString(changed)) else "Nothing to change", "in",
      paste0(if (any(plan$Role == "r-package")) library else home, "\n"))
  searched <- c(usual[!is.na(usual)], .libPaths())
  settings <- c(TORCH_HOME = if (!in_package) home,
                R_LIBS_USER = if (!is.na(torch) && !any(is_same_folder(searched, dirname(torch)))) dirname(torch))
  cat(sprintf("Add this line to ~/.Renviron: %s\n", renviron_line(names(settings), settings)), sep = "")
  if (is.null(given[["no-check"]]) && !is.na(torch)) check(home, settings)
}

invisible(tryCatch(main(), refusal = function(refusal) {
  message(conditionMessage(refusal))
  quit(status = refusal$status)
}))
