// Follows tenant.cypher or lock.cypher.
WITH t, COLLECT {
  UNWIND $decisions AS id
  MATCH (:DecisionPoint {tenant: $tenant, id: id})<-[:HAS_DECISION]-(e)
  RETURN [id, e.id]
} AS decisions
RETURN t.seq AS seq, t.digest AS digest, decisions,
  COLLECT {
    UNWIND $episodes + [pair IN decisions | pair[1]] AS id
    MATCH (e:Episode {tenant: $tenant, id: id})
    USING INDEX e:Episode(tenant, id)
    RETURN [e.id, e.scene, e.seq, e.stamp, e.embedder, e.record, e.vectors]
  } AS episodes,
  COLLECT {
    UNWIND $entries AS key
    MATCH (n:CasegraphEntry {tenant: $tenant, key: key})
    USING INDEX n:CasegraphEntry(tenant, key)
    RETURN [n.key, n.seq, n.stamp, n.body]
  } AS entries
