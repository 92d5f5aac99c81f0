MATCH (n:CasegraphNote)
WHERE n.tenant = $tenant AND n.key STARTS WITH $prefix
RETURN collect([n.key, n.body]) AS notes
