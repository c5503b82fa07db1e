"""The compiled metric kernel: exact thresholds and ranks of weighted sums of scores.

A metric depends on the exact order of very few scores: those next to the threshold, and those next
to a probe's genuine or best score. The kernel finds these in a *rough* float32 copy, whose error is
bounded by `slack`, and settles them in float64. Guesses and rounding therefore change its speed,
never its results.

Shared arguments:

scores        (rows, trials) float64: the genuine scores, then the impostor scores
rough         (rows, trials and padding) float32: the same, each row shifted and all scaled alike
slack         (rows,) more than the error of any rough sum that includes the row
combinations  (combinations, size) the rows that each fusion sums; one of them is `members`
weights       (weights, size), each row summing to 1; zero only where `size` is padded to `UNROLLED`
groups        boundaries of runs of weights that lie close together on the simplex
offsets       mated probe p has genuine trial p and impostor trials `offsets[p]:offsets[p + 1]`
rule          (a, b, c): a threshold *passes* if `a * impostors + b * genuine >= c`, counting the
              scores at or above it. The *crossing* is the highest score that passes.
"""
