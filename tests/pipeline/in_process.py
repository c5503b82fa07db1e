"""Sweeps without Ray, a report or MLflow, for tests of what comes after them."""

import sweep
from sweep.experiment.loading import load_experiment
from sweep.pipeline.expansion import grids_of
from sweep.pipeline.local import LocalRunner
from sweep.pipeline.output import Output
from sweep.pipeline.run import Run
from sweep.pipeline.study import Study
from sweep.storage.folder import Folder


def run_in_process(experiment, folder):
    study = Study.load(load_experiment(experiment))
    stored = Run(grids_of(study), Output(study, Folder.at(folder)), LocalRunner()).complete()
    return sweep.Results(stored, study.experiment)
