MATCH (n:CasegraphNote)
USING INDEX n:CasegraphNote(tenant, key)
WHERE n.tenant = $given.tenant AND n.key STARTS WITH $given.prefix
RETURN n.key AS key, n.body AS body
