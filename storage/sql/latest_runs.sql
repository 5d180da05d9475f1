-- Each experiment's latest run among the files of `marks`, going by their paths alone: a mark that
-- is being removed can be listed, but not opened. A retry ranks with the run that it repairs.
SELECT arg_max(mark.run_id, mark.root_run_id || mark.run_id) AS run_id
FROM (
    SELECT regexp_extract(
        file,
        '/(\w+)\.([0-9-]+)/run_id=([0-9-]+)/run\.parquet$',
        ['experiment', 'root_run_id', 'run_id']
    ) AS mark
    FROM marks
)
WHERE mark.run_id <> ''
GROUP BY mark.experiment
