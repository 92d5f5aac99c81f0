// A commit becomes visible piece by piece, and its writer holds the lock until it is whole.
OPTIONAL MATCH (t:CasegraphTenant {tenant: $given.tenant})
SET t.lock = true
// One more than the limit, to tell whether more is to come.
WITH t, COLLECT {
  MATCH (e:Episode)
  USING INDEX e:Episode(tenant, seq)
  WHERE e.tenant = $given.tenant AND e.seq > $given.after AND e.seq <= t.seq
  WITH e ORDER BY e.tenant, e.seq LIMIT $given.limit + 1
  RETURN e
} AS later
// The page ends with the episode that brings it to `bytes`. Records beyond it are never loaded.
WITH t, later, reduce(page = {length: 0, size: 0}, e IN later[..$given.limit] |
  CASE WHEN page.size < $given.bytes
    THEN {length: page.length + 1, size: page.size + size(e.record) + size(e.vectors)}
    ELSE page
  END
) AS page
RETURN t.seq AS seq, t.digest AS digest, page.length < size(later) AS more,
  [e IN later[..page.length] | [e.id, e.scene, e.seq, e.stamp, e.embedder, e.record, e.vectors]]
    AS episodes,
  COLLECT {
    MATCH (n:CasegraphEntry)
    USING INDEX n:CasegraphEntry(tenant, seq)
    WHERE n.tenant = $given.tenant AND n.seq > $given.after AND n.seq <= t.seq
    WITH n ORDER BY n.tenant, n.seq
    RETURN [n.key, n.seq, n.stamp, n.body]
  } AS entries
