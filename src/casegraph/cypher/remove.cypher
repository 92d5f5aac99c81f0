// Follows prune.cypher, which leaves the episodes bare.
CALL () {
  UNWIND $episodes AS id
  MATCH (e:Episode {tenant: $tenant, id: id})
  USING INDEX e:Episode(tenant, id)
  DETACH DELETE e
}
UNWIND $entries AS key
MATCH (n:CasegraphEntry {tenant: $tenant, key: key})
DELETE n
