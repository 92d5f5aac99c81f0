// Follows save.cypher or create.cypher.
// A call counts the readings that saw it, so that it can go with the last of them.
UNWIND $given.episodes AS row
MATCH (e:Episode {tenant: $given.tenant, id: row.id})
USING INDEX e:Episode(tenant, id)
FOREACH (name IN row.at_fault |
  MERGE (c:Component {tenant: $given.tenant, scene: row.scene, name: name})
  CREATE (e)-[:LOCATED_IN]->(c)
)
WITH row
UNWIND row.steps AS step
MATCH (d:DecisionPoint {tenant: $given.tenant, id: step.id})
USING INDEX d:DecisionPoint(tenant, id)
FOREACH (seen IN step.components |
  MERGE (c:Component {tenant: $given.tenant, scene: row.scene, name: seen.name})
  CREATE (d)-[:OBSERVED {callees: seen.callees}]->(c)
  FOREACH (name IN seen.callees |
    MERGE (callee:Component {tenant: $given.tenant, scene: row.scene, name: name})
    MERGE (c)-[edge:CALLS]->(callee)
    SET edge.readings = coalesce(edge.readings, 0) + 1
  )
)
