// Removes what link_components.cypher draws: an episode's own link, and its steps' from position
// `keep` on. A call or a component that nothing else has seen goes with them.
UNWIND $given.episodes AS row
MATCH (e:Episode {tenant: $given.tenant, id: row.id})
USING INDEX e:Episode(tenant, id)
CALL (e, row) {
  MATCH (e)-[link:LOCATED_IN]->(component)
  RETURN link, component
  UNION ALL
  MATCH (e)-[:HAS_DECISION]->(d) WHERE d.position >= row.keep
  MATCH (d)-[link:OBSERVED]->(component)
  RETURN link, component
}
WITH component, collect(link) AS links
CALL (component, links) {
  UNWIND links AS link
  UNWIND link.callees AS name
  WITH name, count(*) AS lost
  MATCH (component)-[edge:CALLS]->(callee) WHERE callee.name = name
  SET edge.readings = edge.readings - lost
  WITH edge WHERE edge.readings <= 0
  DELETE edge
}
FOREACH (link IN links | DELETE link)
WITH component WHERE NOT EXISTS { (component)<-[:OBSERVED|LOCATED_IN]-() }
DETACH DELETE component
