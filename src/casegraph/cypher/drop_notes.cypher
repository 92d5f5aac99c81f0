UNWIND $given.keys AS key
MATCH (n:CasegraphNote {tenant: $given.tenant, key: key})
USING INDEX n:CasegraphNote(tenant, key)
DELETE n
