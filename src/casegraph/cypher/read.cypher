// Follows tenant.cypher or lock.cypher.
WITH t, COLLECT {
  UNWIND $given.decisions AS id
  MATCH (d:DecisionPoint {tenant: $given.tenant, id: id})<-[:HAS_DECISION]-(e)
  USING INDEX d:DecisionPoint(tenant, id)
  RETURN [id, e.id]
} AS decisions
// A batch of new, numbered ids starts as no stored id does, which one seek shows. The ids stay a
// parameter: as a variable, the server would count their memory once for each of them.
WITH t, decisions, NOT $given.is_batch OR EXISTS {
  MATCH (e:Episode {tenant: $given.tenant})
  USING INDEX SEEK e:Episode(tenant, id)
  WHERE e.id STARTS WITH $given.common_start
} AS may_be_stored
WITH t, decisions, COLLECT {
  UNWIND CASE WHEN may_be_stored THEN $given.episodes ELSE [] END
    + [pair IN decisions | pair[1]] AS id
  WITH DISTINCT id
  MATCH (e:Episode {tenant: $given.tenant, id: id})
  USING INDEX e:Episode(tenant, id)
  RETURN e
} AS found
// A batch is measured until it passes `bytes`, and then none of it is returned.
WITH t, decisions, found, reduce(total = 0, e IN found |
  CASE WHEN $given.is_batch AND size(found) > 1 AND total <= $given.bytes
    THEN total + coalesce(size(e.record) + size(e.vectors), 0)
    ELSE total
  END
) AS measured
RETURN t.seq AS seq, t.digest AS digest, t.linked AS linked,
  decisions, measured, size(found) AS count,
  [e IN found WHERE measured <= $given.bytes |
    [e.id, e.scene, e.seq, e.stamp, e.embedder, e.record, e.vectors]
  ] AS episodes,
  COLLECT {
    UNWIND $given.entries AS key
    MATCH (n:CasegraphEntry {tenant: $given.tenant, key: key})
    USING INDEX n:CasegraphEntry(tenant, key)
    RETURN [n.key, n.seq, n.stamp, n.body]
  } AS entries
