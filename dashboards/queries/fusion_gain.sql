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
), floors AS MATERIALIZED (
    -- Averaging millions of fusions is slow, so those that cannot win are left out first. Each
    -- repeat has a lowest EER, and a leader that reaches it.
    SELECT probe_set, enrol, fold(repeat) AS fold, repeat, min(eer) AS floor,
        arg_min(config_id, eer) AS leader
    FROM fusion WHERE part <> 'eval'
    GROUP BY ALL
), leaders AS MATERIALIZED (
    SELECT probe_set, enrol, fold(repeat) AS fold, config_id, sum(eer) AS total
    FROM fusion WHERE part <> 'eval' AND config_id IN (SELECT leader FROM floors)
    GROUP BY ALL HAVING count(*) = (SELECT max(repeats) FROM singles)
), ceilings AS MATERIALIZED (
    -- Above this in one repeat, a fusion would lose to a leader even if it led in all the others.
    SELECT probe_set, enrol, repeat,
        floor - sum(floor) OVER (PARTITION BY probe_set, enrol, fold) + 1e-9 + (
            SELECT coalesce(min(total), 'inf') FROM leaders l WHERE l.probe_set = f.probe_set
                AND l.enrol IS NOT DISTINCT FROM f.enrol AND l.fold IS NOT DISTINCT FROM f.fold
        ) AS ceiling
    FROM floors f
), means AS MATERIALIZED (
    SELECT f.probe_set, f.enrol, fold(f.repeat) AS fold, config_id,
        round(avg(eer), 12) AS dev_eer, round(avg(rank1), 12) AS dev_rank1
    FROM fusion f JOIN ceilings c
    ON f.probe_set = c.probe_set AND f.enrol IS NOT DISTINCT FROM c.enrol AND f.repeat = c.repeat
    WHERE part <> 'eval' AND eer <= ceiling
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
