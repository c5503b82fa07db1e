-- How does the EER depend on the dimension?
-- A curve for each probe set, enrolment size and setting of a method, as means over repeats. With
-- holdout = 0, dev and eval are both the part `all`. The folds of a pair list have no dev_eer:
-- every pair is dev in some fold, so a choice on the mean over folds would have seen eval.
SELECT probe_set, enrol, method, features, feature_params, strategy, matcher, kernel, c, params,
    pooling, cohort_norm, cohort_top, dim,
    avg(eer) FILTER (part <> 'eval' AND fold(repeat) IS NULL) AS dev_eer,
    avg(eer) FILTER (part <> 'dev') AS eval_eer,
    stddev_samp(eer) FILTER (part <> 'dev') AS eval_eer_sd
FROM single
GROUP BY ALL
ORDER BY ALL
