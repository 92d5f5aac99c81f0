MATCH (t:CasegraphTenant) WHERE t.seq > 0
RETURN t.tenant AS tenant
