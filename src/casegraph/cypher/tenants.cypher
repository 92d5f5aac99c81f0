MATCH (t:CasegraphTenant) WHERE t.seq > 0
RETURN collect(t.tenant) AS tenants
