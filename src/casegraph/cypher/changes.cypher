// A commit becomes visible piece by piece, and its writer holds the lock until it is whole.
OPTIONAL MATCH (t:CasegraphTenant {tenant: $tenant})
SET t.lock = true
WITH t
RETURN t.seq AS seq, t.digest AS digest,
  COLLECT {
    MATCH (e:Episode)
    USING INDEX e:Episode(tenant, seq)
    WHERE e.tenant = $tenant AND e.seq > $after AND e.seq <= t.seq
    WITH e ORDER BY e.tenant, e.seq LIMIT $limit + 1
    RETURN [e.id, e.scene, e.seq, e.stamp, e.embedder, e.record, e.vectors]
  } AS episodes,
  COLLECT {
    MATCH (n:CasegraphEntry)
    USING INDEX n:CasegraphEntry(tenant, seq)
    WHERE n.tenant = $tenant AND n.seq > $after AND n.seq <= t.seq
    WITH n ORDER BY n.tenant, n.seq
    RETURN [n.key, n.seq, n.stamp, n.body]
  } AS entries
