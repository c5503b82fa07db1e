-- Which setting of each method is best?
-- Chosen by EER on dev and shown on eval; with holdout = 0 both are the part `all`.
-- Each fold of a pair list chooses for itself, and has its own rows: quote their mean.
WITH means AS (
    SELECT probe_set, enrol, fold(repeat) AS fold, method, config_id, features, dim, strategy,
        matcher,
        round(avg(eer) FILTER (part <> 'eval'), 12) AS dev_eer,
        round(avg(rank1) FILTER (part <> 'eval'), 12) AS dev_rank1,
        avg(eer) FILTER (part <> 'dev') AS eval_eer,
        avg(rank1) FILTER (part <> 'dev') AS eval_rank1
    FROM single
    GROUP BY ALL
)
SELECT * FROM means
QUALIFY row_number() OVER (
    PARTITION BY probe_set, enrol, fold, method ORDER BY dev_eer, dev_rank1 DESC, dim, config_id
) = 1
ORDER BY probe_set, enrol, fold, dev_eer, dev_rank1 DESC, dim, config_id
