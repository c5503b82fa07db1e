"""What a command that runs a sweep prints at its end."""

import shlex
from collections.abc import Callable

import sweep
from sweep.credentials import has_credentials


def conclude(run: Callable[[], "sweep.Results"], root: str | None) -> None:
    """Run a sweep and show its winners. Configurations that failed are named last.

    Args:
        root: the results' root, to suggest the next commands. A Ray job gives None.
    """
    from sweep.api.running import PartlyFailed

    try:
        _show_outcome(run(), root)
    except PartlyFailed as failed:
        _show_outcome(failed.results, root)
        raise


def _show_outcome(results: "sweep.Results", root: str | None) -> None:
    from sweep.report.terminal import show_answer

    show_answer(answer := results.answer(), brief=True)
    if root is None:
        return print(f"\nResults are in {results.folder}.")
    folder = shlex.quote(results.folder)
    ui = "sweep ui" if root == "results" else f"sweep ui --results {shlex.quote(root)}"
    if "://" in results.folder:
        ui = f"sweep log {folder}\n  sweep ui"
    print(f"\nResults are in {results.folder}. Next:")
    print(f"  sweep report {folder}\n  {ui}")
    # The mean on dev, as a minimum over eval or over repeats would flatter.
    has_sizes = len({outcome.enrol for outcome in answer.probe_sets.values()}) > 1
    keys = "probe_set, enrol" if has_sizes else "probe_set"
    if answer.chooses_each_repeat:  # one fold's dev holds the others' eval
        keys += ", repeat"
    print(
        f'  sweep query {folder} "SELECT {keys}, config_id, avg(eer) AS eer '
        f"FROM single WHERE part = '{answer.parts[0]}' GROUP BY ALL ORDER BY eer LIMIT 20\""
    )
    if has_credentials(root):
        print("These leave out your keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
