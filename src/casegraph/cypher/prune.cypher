// Follows unlink.cypher. Removes what save.cypher writes again:
// decisions from position `keep` on, the episode's own tags, and its causes.
UNWIND $given.episodes AS row
MATCH (e:Episode {tenant: $given.tenant, id: row.id})
USING INDEX e:Episode(tenant, id)
CALL (e, row) {
  MATCH (e)-[:HAS_DECISION]->(d) WHERE d.position >= row.keep
  MATCH (d)-[:BASED_ON|LEADS_TO|TRIGGERS*0..2]->(part)
  DETACH DELETE part
}
CALL (e) {
  MATCH (e)-[:TRIGGERS]->(tag)
  DETACH DELETE tag
}
MATCH (e)-[link:CAUSED_BY|ALSO_CAUSED_BY]->(cause)
DELETE link
WITH DISTINCT cause
WHERE NOT EXISTS { (cause)--() }
DELETE cause
