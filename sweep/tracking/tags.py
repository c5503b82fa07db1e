"""The tags by which a sweep finds its runs again, then those that people see."""

FOLDER = "sweep.folder"  # the folder's id, which a copy of the folder shares
LOCATION = "sweep.location"  # the folder's path, which tells copies apart
PLACE = "sweep.place"  # a digest of the path and, where stores are shared, of the machine
KEY = "sweep.key"  # the config_id, or "summary"
CONTENT = "sweep.content"  # a digest of what the run holds
CURVES = "sweep.curves"  # a digest of its curves
ASKED_FOR = "sweep.asked_for"  # sent by `sweep log --where`
STATE = "sweep.state"  # on the summary run: which results were last logged in full
ANSWER = "sweep.answer"  # on the summary run: the part of its note that the sweep wrote

KIND = "kind"
WINNER = "winner"
WON = "won"  # what a winner won, in words
ORDER = "order"  # the run's place in the saved views, padded with zeros as tags sort as text
CHARTED = "charted"
FAILED = "failed"  # why a configuration failed
PARTIAL = "partial"  # its means are over only some of the repeats
FINGERPRINT = "data_fingerprint"
NAME = "mlflow.runName"
COLOUR = "mlflow.runColor"
NOTE = "mlflow.note.content"

_SHOWN = {KIND, WINNER, WON, ORDER, CHARTED, FAILED, PARTIAL, FINGERPRINT, NAME}


def is_ours(key: str) -> bool:
    """Any other tag may be the user's, and outlasts changes to its run."""
    return key in _SHOWN or key.startswith("sweep.")
