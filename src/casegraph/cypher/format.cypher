OPTIONAL MATCH (f:CasegraphFormat {name: 'casegraph'})
RETURN max(f.version) AS version
