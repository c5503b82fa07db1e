"""How the page and the terminal alike describe winners and their figures."""

from sweep.report.names import metric_label
from sweep.storage.summary import Estimates, Outcome, Summary, Winner, format_estimate

AT_EER_THRESHOLD = "fmr", "fnmr", "hter"
IN_BITS = "cllr", "min_cllr"
MOST_IMBALANCE = 1.5  # of one class to the other; past it, accuracy mostly reflects the larger


def headline_metrics(answer: Summary) -> list[str]:
    """The metric that chose, EER, and rank-1 or, for balanced trials without ranks, accuracy."""
    sizes = [(outcome.n_genuine, outcome.n_impostor) for outcome in answer.probe_sets.values()]
    accuracy = ["accuracy"] if all(max(n) <= MOST_IMBALANCE * min(n) for n in sizes) else []
    winners = [outcome.overall for outcome in answer.probe_sets.values()]
    return [
        metric
        for metric in dict.fromkeys([answer.select, "eer", "rank1", *accuracy])
        if any(winner.metrics.get(metric) is not None for winner in winners)
    ]


def estimate_heading(answer: Summary, metric: str) -> str:
    if metric in IN_BITS:
        return f"{metric_label(metric)} (bits)"
    has_error = metric == "accuracy" and answer.chooses_each_repeat
    return metric_label(metric) + (" ± s.e." if has_error else "")


def estimate_text(estimates: Estimates, metric: str) -> str:
    """Accuracy over a pair list's folds has its standard error, as that field reports it."""
    if (error := estimates.metrics.get(f"{metric}_se")) is None:
        return estimates.text(metric)
    return format_estimate(estimates.metrics[metric], error, estimates.intervals.get(metric))


def legend(answer: Summary) -> str:
    """What the figures, the ± and the brackets are."""
    spread = ""
    if answer.chooses_each_repeat:
        spread = ", ± the standard deviation over folds (for accuracy, the standard error)"
    elif answer.repeats > 1:
        spread = ", ± the standard deviation over repeats"
    return f"Percentages{spread}, [95% interval over {answer.interval_unit}]."


def dev_name(answer: Summary) -> str:
    return "dev" if len(answer.parts) > 1 else "the test data"


def trial_counts(answer: Summary, outcome: Outcome) -> str:
    text = f"{outcome.n_genuine:,} genuine and {outcome.n_impostor:,} impostor trials"
    if outcome.n_failed:
        text += f", and {outcome.n_failed:,} that failed to acquire,"
    if answer.repeats > 1:
        text += f" in the first {'fold' if answer.chooses_each_repeat else 'repeat'};"
    if not outcome.has_subjects:
        return text.rstrip(",;")
    text += " of" if answer.repeats == 1 else ""
    if not outcome.counts:  # format 1 counted only the enrolled
        return f"{text} {outcome.subjects:,} enrolled subjects"
    text += f" {outcome.counts.subjects:,} subjects{' in all' if answer.repeats > 1 else ''}"
    return text if outcome.overall.cmc else f"{text} who probe or come first in a pair"


def failure_metrics(outcome: Outcome) -> list[str]:
    """FTA, FAR and FRR, if any trial failed to acquire. Otherwise they repeat FMR and FNMR."""
    return ["fta", "far", "frr"] if outcome.overall.metrics.get("fta") else []


def winner_title(winner: Winner) -> str:
    return winner.title + (f" (first of {winner.tied:,} tied)" if winner.tied > 1 else "")
