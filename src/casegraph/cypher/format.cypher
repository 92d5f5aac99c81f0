// Format 1 did not record the format in which a graph was begun.
OPTIONAL MATCH (f:CasegraphFormat {name: 'casegraph'})
RETURN max(f.version) AS version,
  min(CASE WHEN f IS NOT NULL THEN coalesce(f.first_version, 1) END) AS first_version
