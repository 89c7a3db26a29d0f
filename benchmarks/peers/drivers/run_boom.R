# Run lm.spike on the clr values of counts.tsv, and the outcome of metadata.tsv.
# Each line of runs.txt has a run's CPU seconds, then its probabilities.
#
# Usage: Rscript run_boom.R RUNS WARMUP DRAWS EXPECTED_MODEL_SIZE

library(BoomSpikeSlab)

given <- setNames(as.list(as.integer(commandArgs(trailingOnly = TRUE))), c("runs", "warmup", "draws", "size"))
logs <- log(as.matrix(read.delim("counts.tsv", row.names = 1)) + 0.5)
clr <- logs - rowMeans(logs)
outcome <- read.delim("metadata.tsv")$outcome
iterations <- given$warmup + given$draws

run <- function(seed) {
  used <- system.time(
    fit <- lm.spike(outcome ~ clr, niter = iterations, expected.model.size = given$size, ping = 0, seed = seed)
  )
  seconds <- (used[["user.self"]] + used[["sys.self"]]) * given$draws / iterations
  c(seconds, colMeans(fit$beta[-seq_len(given$warmup), -1] != 0))
}
write.table(t(sapply(seq_len(given$runs), run)), "runs.txt", row.names = FALSE, col.names = FALSE)
