MERGE (n:CasegraphNote {tenant: $given.tenant, key: $given.key})
SET n.body = $given.body
