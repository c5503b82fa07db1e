"""A private Ray's workers import this as they start. No other process should."""

import gc
import os
from contextlib import suppress
from importlib import import_module

# Tasks use one thread each, and the others that OpenBLAS would start spin for a while.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Libraries make millions of objects as they load, and collecting among them is wasted time.
gc.set_threshold(10**6)

# Every sweep needs these, and here they load while the driver is busy with its own.
import_module("sweep.pipeline.regression")
with suppress(ImportError, AttributeError):  # no public call loads what a first kernel would
    import_module("numba.core.registry").cpu_target.target_context.refresh()
gc.freeze()
gc.set_threshold(10_000)
