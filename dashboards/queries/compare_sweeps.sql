-- How does each method fare in two or more sweeps? Name each folder.
-- Each sweep's best configuration of a method, chosen on dev, and how far its eval EER lies behind
-- that of the sweep that is best on dev. Probe sets are matched by name, and enrolment sizes too
-- if a sweep has several. Each fold of a pair list chooses for itself, and their mean is shown.
-- `sweep compare` gives intervals.
WITH means AS (
    SELECT probe_set, enrol, method, sweep, fold(repeat, sweep) AS fold, config_id, dim,
        round(avg(eer) FILTER (part <> 'eval'), 12) AS dev_eer,
        round(avg(rank1) FILTER (part <> 'eval'), 12) AS dev_rank1,
        avg(eer) FILTER (part <> 'dev') AS eval_eer
    FROM single
    GROUP BY ALL
), chosen AS (
    SELECT DISTINCT ON (probe_set, enrol, method, sweep, fold) * FROM means
    ORDER BY dev_eer, dev_rank1 DESC, dim, config_id
), winners AS (
    SELECT probe_set, enrol, method, sweep, string_agg(config_id, ' ' ORDER BY fold) AS config_id,
        avg(dev_eer) AS dev_eer, avg(eval_eer) AS eval_eer
    FROM chosen
    GROUP BY ALL
), sizes AS (
    SELECT count(DISTINCT enrol) AS n FROM winners GROUP BY sweep
)
SELECT *, eval_eer - first(eval_eer) OVER (
    PARTITION BY probe_set, method, CASE WHEN (SELECT max(n) FROM sizes) > 1 THEN enrol END
    ORDER BY dev_eer, sweep
) AS behind
FROM winners
ORDER BY probe_set, method, enrol, sweep
