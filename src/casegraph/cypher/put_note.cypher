MERGE (n:CasegraphNote {tenant: $tenant, key: $key})
SET n.body = $body
RETURN count(n) AS notes
