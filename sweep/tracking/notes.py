"""The summary run's note, which the sweep and the user share."""

from collections.abc import Mapping
from itertools import takewhile

from sweep.storage.stored import Stored
from sweep.tracking.tags import ANSWER, NOTE

INDENT = "    "  # the note is Markdown, in which indented lines are plain text
LONGEST_NOTE = 8000  # MLflow's limit


def answer_in_words(stored: Stored) -> str:
    record, answer = stored.record, stored.answer
    lines = [record.description, answer.basis()]
    if record.failed:
        lines += ["", record.failures()]
    for case, outcome in answer.probe_sets.items():
        lines += ["", f"{case}: {outcome.overall.title}"]
        if outcome.comparison:
            lines.append(outcome.comparison.sentence())
    return "\n".join(INDENT + line for line in "\n".join(lines).splitlines())


def with_users_lines(answer: str, earlier_tags: Mapping[str, str]) -> str:
    """A new note: the answer, then the lines of the old note that the sweep did not write."""
    lines = earlier_tags.get(NOTE, "").splitlines()
    if ANSWER in earlier_tags:
        ours = earlier_tags[ANSWER].splitlines()
    else:  # logged by a version that did not record what it wrote
        ours = list(takewhile(lambda line: line.startswith(INDENT), lines))
    written = {line.strip() for line in ours} - {""}
    users = "\n".join(line for line in lines if line.strip() not in written).strip()
    kept = answer.splitlines()
    while kept and len("\n".join([*kept, "", users])) > LONGEST_NOTE:
        kept.pop()
    return "\n".join([*kept, "", users]).strip("\n")
