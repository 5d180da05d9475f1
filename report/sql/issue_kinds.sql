SELECT kind, count(*) AS findings
FROM data_issues
WHERE dataset = $dataset AND version <= coalesce($data_version, version)
GROUP BY kind
ORDER BY findings DESC, kind
