"""The tags by which a sweep finds its runs again."""

FOLDER = "sweep.folder"  # the folder's id, which a copy of the folder shares
LOCATION = "sweep.location"  # the folder's path, which tells copies apart
PLACE = "sweep.place"  # a digest of the path and, where stores are shared, of the machine
KEY = "sweep.key"  # the config_id, or "summary"
CONTENT = "sweep.content"  # a digest of what the run holds
CURVES = "sweep.curves"  # a digest of its curves
ASKED_FOR = "sweep.asked_for"  # sent by `sweep log --where`
STATE = "sweep.state"  # on the summary run: which results were last logged in full
