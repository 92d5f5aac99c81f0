// Writing to the counter takes its lock, so what is read next cannot change before the commit.
MERGE (t:CasegraphTenant {tenant: $given.tenant})
ON CREATE SET t.linked = true
SET t.lock = true
