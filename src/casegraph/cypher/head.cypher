OPTIONAL MATCH (t:CasegraphTenant {tenant: $tenant})
RETURN t.seq AS seq, t.digest AS digest
