from collections import Counter

import pytest

from sweep.pipeline.tasks import Task


@pytest.fixture
def stages_run(monkeypatch):
    """How many tasks each stage has had, by its name."""
    counts, of = Counter(), Task.of
    monkeypatch.setattr(Task, "of", lambda s, *rest: counts.update([s.__name__]) or of(s, *rest))
    return counts
