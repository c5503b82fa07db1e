"""From an experiment to scores, rows and winners, with no knowledge of where the work runs.

images -> features -> subspace -> matcher -> cohort norm -> scores -> fusion -> metrics
              embeddings enter here ^         score files enter here ^
"""

NUMERICS = "1"  # raise it when a stored number changes by more than rounding: rows are recomputed
