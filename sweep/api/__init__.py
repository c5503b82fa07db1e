"""The Python interface. The command line is a thin layer over it."""

from sweep.api.applying import apply
from sweep.api.comparing import compare
from sweep.api.dashboards import explore, saved_queries
from sweep.api.models import load_model
from sweep.api.results import Results, load, query
from sweep.api.running import plan, run
from sweep.api.score_files import evaluate, fuse
from sweep.api.submitting import submit

__all__ = [
    "Results",
    "apply",
    "compare",
    "evaluate",
    "explore",
    "fuse",
    "load",
    "load_model",
    "plan",
    "query",
    "run",
    "saved_queries",
    "submit",
]
