UNWIND $keys AS key
MATCH (n:CasegraphNote {tenant: $tenant, key: key})
DELETE n
RETURN count(*) AS notes
