-- Which weights hold up on every probe set?
-- For each norm and weights, every probe set takes its best members on dev. Its regret is how far
-- that EER lies above the set's best fusion. The 20 smallest worst regrets are shown, for each
-- enrolment size and each fold of a pair list.
WITH means AS (
    SELECT enrol, fold(repeat) AS fold, probe_set, config_id, norm,
        COLUMNS('^(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu)$'),
        round(avg(eer), 12) AS eer
    FROM fusion WHERE part <> 'eval'
    GROUP BY ALL
), by_set AS (
    SELECT * EXCLUDE (config_id, eer), min(eer) AS eer FROM means GROUP BY ALL
), regrets AS (
    SELECT *, round(eer - min(eer) OVER (PARTITION BY probe_set, enrol, fold), 12) AS regret
    FROM by_set
), worst AS (
    SELECT enrol, fold, max(regret) AS worst_regret, round(avg(eer), 12) AS mean_dev_eer,
        * EXCLUDE (enrol, fold, probe_set, eer, regret)
    FROM regrets
    GROUP BY ALL
)
SELECT * FROM worst
QUALIFY row_number() OVER (PARTITION BY enrol, fold ORDER BY worst) <= 20
ORDER BY ALL
