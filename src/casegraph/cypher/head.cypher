OPTIONAL MATCH (t:CasegraphTenant {tenant: $given.tenant})
RETURN t.seq AS seq, t.digest AS digest
