"""Scenarios in which listed pairs of images are compared."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Flags, Indices
from sweep.console import notice
from sweep.datasets.sql import holds
from sweep.errors import SweepError
from sweep.metrics.trials import PairTrials
from sweep.protocol.images import Images
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.pairs.holdout import draw_eval_pairs
from sweep.protocol.pairs.pair_list import PairList
from sweep.protocol.scenario import Case, Matchup, Roles, Scenario
from sweep.protocol.settings import MAX_REPEATS, ONLY_PROBE_SET, Protocol


def pair_scenarios(images: Images, lists: list[PairList], protocol: Protocol) -> list[Scenario]:
    """A scenario for each fold, or one. Each scores all pairs and trains on its dev's images."""
    located = [one.locate(images.paths.tolist()) for one in lists]
    rows = np.unique(np.concatenate(located))
    pairs = np.concatenate(
        [
            np.searchsorted(rows, found).astype(np.int32)[one.pairs]
            for one, found in zip(lists, located, strict=True)
        ]
    )
    genuine = np.concatenate([one.genuine for one in lists])
    people, subject = images.names_in(rows), images.labels(rows)
    names = images.paths[rows].tolist(), people, images.groups_of(rows)
    nobody, none = np.zeros(len(people), bool), rows[:0]
    scenarios = []
    held_out = _eval_pairs(images, rows, pairs, lists, protocol)
    folds = (
        [rows[np.unique(pairs.compress(own, axis=0))] for own in held_out] if held_out[1:] else []
    )
    for repeat, in_eval in enumerate(held_out):
        trials = PairTrials(
            subject, len(people), nobody, listed=pairs, genuine=genuine, pair_in_eval=in_eval
        )
        train = rows[trials.probes_by_part[trials.dev.name]]
        others = (*folds[:repeat], *folds[repeat + 1 :])
        train_folds = others if sum(map(len, others)) == len(train) else ()
        roles = Roles(train, images.labels(train), none, none, none, (), train_folds)
        matchup = Matchup(roles, rows, pairs)
        named = NamedTrials(trials, *names)
        scenarios.append(Scenario(Case(ONLY_PROBE_SET, None), repeat, (matchup,), named))
    _tell_of_shared_images(scenarios, images.picture[rows])
    return scenarios


def _eval_pairs(
    images: Images,
    rows: Indices,
    pairs: NDArray[np.int32],
    lists: list[PairList],
    protocol: Protocol,
) -> list[Flags]:
    """For each repeat, which pairs are eval."""
    one, holdout = lists[0], protocol.holdout
    for each in lists:
        _need_both_kinds(each.genuine, str(each.file), "Check its labels.")
    if len(lists) == 2 or not (holdout or one.fold_names):
        return [np.arange(len(pairs)) >= len(one.pairs)]
    if one.fold_names or protocol.folds:
        return list(_folds(one, protocol))
    if isinstance(holdout, str):
        meets = holds(images.table, holdout, "protocol.holdout")[rows]
        in_eval = meets[pairs[:, 0]] | meets[pairs[:, 1]]
    else:
        in_eval = draw_eval_pairs(pairs, one.genuine, images.labels(rows), holdout, protocol.seed)
    remedy = "Change protocol.holdout or protocol.seed, or use protocol.folds or holdout = 0."
    for part, chosen in (("dev", ~in_eval), ("eval", in_eval)):
        _need_both_kinds(one.genuine[chosen], f"Part '{part}' of {one.file}", remedy)
    return [in_eval]


def _folds(one: PairList, protocol: Protocol) -> Iterator[Flags]:
    count = protocol.folds or len(one.fold_names)
    if one.fold is None:
        shortest, longer = divmod(len(one.pairs), count)
        fold = np.repeat(np.arange(count, dtype=np.int32), shortest + (np.arange(count) < longer))
        names = [str(number + 1) for number in range(count)]
        remedy = "Folds are runs of lines, so mix the pairs, add a column fold or use fewer folds."
    else:
        fold, names, remedy = one.fold, list(one.fold_names), "Correct its labels or its folds."
        if count != len(names) or "holdout" in protocol.model_fields_set:
            raise SweepError(
                f"{one.file} has {len(names):,} folds of its own, each held out in turn. Remove "
                f"protocol.{'folds' if protocol.folds else 'holdout'}."
            )
        if count > MAX_REPEATS:
            raise SweepError(f"{one.file} has {count:,} folds. Use {MAX_REPEATS:,} or fewer.")
    for number, name in enumerate(names):
        in_eval = fold == number
        _need_both_kinds(one.genuine[in_eval], f"Fold {name} of {one.file}", remedy)
        yield in_eval


def _need_both_kinds(genuine: Flags, what: str, remedy: str) -> None:
    if not genuine.any() or genuine.all():
        lacking = "impostor" if genuine.any() else "genuine"
        raise SweepError(f"{what} has no {lacking} pair. {remedy}")


def _tell_of_shared_images(scenarios: list[Scenario], picture: Indices) -> None:
    shared = total = 0
    for scenario in scenarios:
        if "eval" in (parts := scenario.named.trials.probes_by_part):
            shared += np.isin(picture[parts["eval"]], picture[parts["dev"]]).sum()
            total += parts["eval"].sum()
    if shared:
        summed = ", summed over the folds," if len(scenarios) > 1 else ""
        notice(
            f"{shared:,} of the {total:,} images in eval pairs{summed} are also in dev pairs, "
            "which train and choose, so eval may be optimistic. A list whose folds share no "
            "image avoids that."
        )
