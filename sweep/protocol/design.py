"""From a protocol and its data to the scenarios of a sweep."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from sweep.arrays import Floats, Indices
from sweep.datasets.arrow import arrow_array
from sweep.datasets.dataset import Dataset
from sweep.datasets.problems import counted
from sweep.errors import SweepError
from sweep.metrics.trials import PairTrials
from sweep.protocol.gallery_scenarios import gallery_scenarios
from sweep.protocol.images import Images
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.pairs.pair_list import PairList
from sweep.protocol.pairs.reading import read_pair_lists
from sweep.protocol.pairs.scenarios import pair_scenarios
from sweep.protocol.scenario import Case, Roles, Scenario
from sweep.protocol.settings import ONLY_PROBE_SET, Cohort, Protocol
from sweep.scores.score_table import ScoreTable


@dataclass(frozen=True)
class Design:
    """All scenarios of a sweep, by enrolment size, then repeat, then probe set.

    Those of one size and repeat share their `Roles` objects.
    """

    scenarios: list[Scenario]
    parts: list[str]  # dev and eval, or all
    chooses_each_repeat: bool  # one pair fold's eval is another's dev, so a mean over them leaks
    has_gallery: bool

    def roles_table(self, table: pa.Table) -> pa.Table:
        """A row for each role that an image of the table has at each size and in each repeat."""
        pieces = []
        for (enrol, repeat), scenarios in groupby(self.scenarios, _size_and_repeat):
            for role, probe_set, rows, parts in self._uses(list(scenarios), len(table)):
                if count := len(rows):
                    chosen = arrow_array(rows)
                    piece = {
                        "repeat": _repeated(repeat, count),
                        "path": table["path"].take(chosen),
                        "subject": table["subject"].take(chosen),
                        "role": _repeated(role, count),
                        "probe_set": _repeated(probe_set, count),
                        "part": parts,
                        "enrol": _repeated(enrol, count).cast(pa.int64()),
                    }
                    pieces.append(pa.table(piece))
        return pa.concat_tables(pieces).combine_chunks()

    def _uses(
        self, scenarios: list[Scenario], n_images: int
    ) -> Iterator[tuple[str, str | None, Indices, pa.Array]]:
        """One repeat's roles, each with its probe set, its images and their parts."""
        unused = np.ones(n_images, bool)
        every = _roles(scenarios[0])
        for role in ("train", "gallery", "cohort"):
            for roles, part in zip(every, self.parts if len(every) > 1 else [None], strict=True):
                rows = getattr(roles, role)
                unused[rows] = False
                yield role, None, rows, _repeated(part, len(rows))
        for scenario in scenarios:
            rows = np.concatenate([matchup.probes for matchup in scenario.matchups])
            in_part = np.column_stack(list(scenario.named.trials.probes_by_part.values()))
            probes, places = np.nonzero(in_part)
            unused[rows] = False
            parts = arrow_array(self.parts).take(arrow_array(places))
            yield "probe", scenario.case.probe_set, rows[probes], parts
        yield "unused", None, np.flatnonzero(unused), _repeated(None, int(unused.sum()))

    def lines(self) -> list[tuple[str, str]]:
        """The first repeat of each enrolment size in words, as headings and texts."""
        lines: list[tuple[str, str]] = []
        firsts = (scenario for scenario in self.scenarios if scenario.repeat == 0)
        has_sizes = self.scenarios[0].case.enrol != self.scenarios[-1].case.enrol
        for (enrol, _), group in groupby(firsts, _size_and_repeat):
            scenarios = list(group)
            if has_sizes:
                lines.append(("Enrol", f"{counted(enrol or 0, 'image')} of each subject"))
            lines += self._role_lines(_roles(scenarios[0]))
            lines += [self._trials_line(scenario) for scenario in scenarios]
        return lines

    def _role_lines(self, every: list[Roles]) -> Iterator[tuple[str, str]]:
        def each_part(describe: Callable[[Roles], str]) -> str:
            texts = [describe(roles) for roles in every]
            if len(every) == 1:
                return texts[0]
            return ", ".join(
                f"{text} in {part}" for text, part in zip(texts, self.parts, strict=True)
            )

        if not every:
            return
        repeats = self.scenarios[-1].repeat + 1
        if self.has_gallery:
            gallery = each_part(lambda roles: _images_of_subjects(roles.gallery_labels))
            yield "Gallery", gallery + (f", {repeats} repeats" if repeats > 1 else "")
        if all(np.array_equal(roles.train, roles.gallery) for roles in every):
            yield "Training", "the gallery"
        else:
            yield "Training", each_part(lambda roles: _images_of_subjects(roles.train_labels))
        if len(every[0].cohort):
            yield "Cohort", each_part(lambda roles: counted(len(roles.cohort), "image"))

    def _trials_line(self, scenario: Scenario) -> tuple[str, str]:
        trials = scenario.named.trials
        if self.has_gallery:
            sizes = [int(probes.sum()) for probes in trials.probes_by_part.values()]
            heading, text = "Probes", f"{scenario.case.probe_set}: {sum(sizes):,}"
        else:
            sizes = [part.n_genuine + part.n_impostor for part in trials.parts]
            genuine = sum(part.n_genuine for part in trials.parts)
            heading, text = "Pairs", f"{genuine:,} genuine and {len(trials) - genuine:,} impostor"
            if self.chooses_each_repeat:
                return heading, f"{text}, in {len(self.scenarios)} folds"
        return heading, text + (f" ({sizes[0]:,} dev, {sizes[1]:,} eval)" if sizes[1:] else "")


def images_named(lists: Sequence[PairList]) -> Callable[[list[str]], Collection[str]] | None:
    """What picks, from all image paths, those that the pair lists name. None without any."""
    if not lists:
        return None
    return lambda paths: {paths[at] for one in lists for at in one.locate(paths)}


def design_for_images(
    dataset: Dataset,
    protocol: Protocol,
    cohort: Cohort | None,
    groups: Sequence[str],
    lists: Sequence[PairList] = (),
) -> Design:
    """`groups` are the columns of the image table that results are broken down by.

    `lists` are the protocol's pair lists, if they have been read already.
    """
    images = Images.of(dataset, groups)
    if protocol.pairs is None:
        return _design(gallery_scenarios(images, protocol, cohort), has_gallery=True)
    if cohort:
        raise SweepError(
            "[cohort] does not apply with protocol.pairs, which loads only the images that the "
            "list names. Remove one of them."
        )
    lists = list(lists or read_pair_lists(protocol.pairs))
    return _design(pair_scenarios(images, lists, protocol), has_gallery=False)


def design_for_scores(named: NamedTrials) -> Design:
    scenario = Scenario(Case(ONLY_PROBE_SET, None), 0, (), named)
    return _design([scenario], has_gallery=not isinstance(named.trials, PairTrials))


def scores_of(scenario: Scenario, file: ScoreTable, system: str) -> Floats:
    """The score vector of a scenario of images, from a system in a score file."""
    trials, path = scenario.named.trials, file.source
    if scenario.matchups[0].pairs is not None:
        raise SweepError(
            f"{path} scores probes against subjects, so it cannot join a sweep of listed pairs. "
            "Give embeddings."
        )
    if scenario.gallery_varies:
        raise SweepError(
            f"{path}: a score file belongs to one gallery, so it cannot join a sweep with repeats "
            "or folds, or with several enrolment sizes. Use one gallery, or give embeddings."
        )
    matrices, start = [], 0
    for matchup in scenario.matchups:
        probes = scenario.named.probes[start : start + len(matchup.probes)]
        matrices.append(file.matrix(system, probes, matchup.roles.subjects).ravel())
        start += len(probes)
    return np.concatenate(matrices)[trials.order]


def _design(scenarios: list[Scenario], has_gallery: bool) -> Design:
    parts = [part.name for part in scenarios[0].named.trials.parts]
    return Design(scenarios, parts, not has_gallery and len(scenarios) > 1, has_gallery)


def _size_and_repeat(scenario: Scenario) -> tuple[int | None, int]:
    return scenario.case.enrol, scenario.repeat


def _roles(scenario: Scenario) -> list[Roles]:
    return [matchup.roles for matchup in scenario.matchups]


def _images_of_subjects(labels: Indices) -> str:
    return f"{counted(len(labels), 'image')} of {counted(labels.max() + 1, 'subject')}"


def _repeated(value: int | str | None, count: int) -> pa.Array:
    return pa.repeat(arrow_array([value])[0], count)
