// Follows prune.cypher, which leaves the episodes bare.
CALL () {
  UNWIND $given.episodes AS id
  MATCH (e:Episode {tenant: $given.tenant, id: id})
  USING INDEX e:Episode(tenant, id)
  DETACH DELETE e
}
UNWIND $given.entries AS key
MATCH (n:CasegraphEntry {tenant: $given.tenant, key: key})
USING INDEX n:CasegraphEntry(tenant, key)
DELETE n
