-- What does the best fusion gain in EER over the best single configuration?
-- Both are chosen on dev, so dev_gain flatters; eval_gain is the one to quote, and `sweep best`
-- gives its interval. Each fold of a pair list chooses for itself, and their mean is shown.
WITH singles AS MATERIALIZED (
    SELECT DISTINCT ON (probe_set, enrol, fold) probe_set, enrol, fold(repeat) AS fold, config_id,
        dim, count(DISTINCT repeat) AS repeats,
        round(avg(eer) FILTER (part <> 'eval'), 12) AS dev_eer,
        round(avg(rank1) FILTER (part <> 'eval'), 12) AS dev_rank1,
        avg(eer) FILTER (part <> 'dev') AS eval_eer
    FROM single
    GROUP BY ALL
    ORDER BY dev_eer, dev_rank1 DESC, dim, config_id
), dev AS NOT MATERIALIZED (
    SELECT *, fold(repeat) AS fold FROM fusion WHERE part <> 'eval'
), floors AS MATERIALIZED (
    -- Averaging millions of fusions is slow, so those that cannot win are left out first. Each
    -- repeat has a lowest EER, and a fusion's excess is the sum of its distances above these.
    SELECT probe_set, enrol, fold, repeat, min(eer) AS floor, arg_min(config_id, eer) AS leader
    FROM dev
    GROUP BY ALL
), excesses AS NOT MATERIALIZED (
    SELECT d.probe_set, d.enrol, d.fold, config_id, eer, rank1, eer - floor AS excess
    FROM dev d JOIN floors f
    ON d.probe_set = f.probe_set AND d.enrol IS NOT DISTINCT FROM f.enrol AND d.repeat = f.repeat
), bounds AS (
    -- The winner's excess is at most that of any repeat's leader, so none of its terms is more.
    SELECT probe_set, enrol, fold, min(excess) + 1e-9 AS bound FROM (
        SELECT probe_set, enrol, fold, config_id, sum(excess) AS excess FROM excesses
        WHERE config_id IN (SELECT leader FROM floors)
        GROUP BY ALL HAVING count(*) = (SELECT max(repeats) FROM singles)
    )
    GROUP BY ALL
), means AS MATERIALIZED (
    SELECT e.probe_set, e.enrol, e.fold, config_id,
        round(avg(eer), 12) AS dev_eer, round(avg(rank1), 12) AS dev_rank1
    FROM excesses e JOIN bounds b ON e.probe_set = b.probe_set
        AND e.enrol IS NOT DISTINCT FROM b.enrol AND e.fold IS NOT DISTINCT FROM b.fold
    WHERE excess <= bound
    GROUP BY ALL HAVING count(*) = (SELECT max(repeats) FROM singles)
), tied AS MATERIALIZED (
    SELECT * FROM means
    QUALIFY rank() OVER (PARTITION BY probe_set, enrol, fold ORDER BY dev_eer, dev_rank1 DESC) = 1
), shown AS (
    SELECT t.*, eer,
        list_value(UNPACK(sign(
            COLUMNS('^(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu)$')
        )::DOUBLE)) AS used,
        list_value(UNPACK(coalesce(COLUMNS('_dim$'), 0)::DOUBLE)) AS dims
    FROM fusion f JOIN tied t ON f.config_id = t.config_id AND f.probe_set = t.probe_set
        AND f.enrol IS NOT DISTINCT FROM t.enrol AND fold(repeat) IS NOT DISTINCT FROM t.fold
    WHERE part <> 'dev'
), fusions AS (
    -- Ties go to the fewest dimensions in use, then to the fewest in all.
    SELECT DISTINCT ON (probe_set, enrol, fold) *
    FROM (SELECT * EXCLUDE (eer), avg(eer) AS eval_eer FROM shown GROUP BY ALL)
    ORDER BY list_dot_product(used, dims), list_sum(dims), config_id
)
SELECT s.probe_set, s.enrol,
    string_agg(s.config_id, ' ' ORDER BY s.fold) AS single,
    string_agg(f.config_id, ' ' ORDER BY s.fold) AS fusion,
    avg(s.eval_eer) AS single_eer, avg(f.eval_eer) AS fusion_eer,
    avg(s.dev_eer - f.dev_eer) AS dev_gain, avg(s.eval_eer - f.eval_eer) AS eval_gain
FROM singles s JOIN fusions f ON s.probe_set = f.probe_set
    AND s.enrol IS NOT DISTINCT FROM f.enrol AND s.fold IS NOT DISTINCT FROM f.fold
GROUP BY ALL
ORDER BY ALL
