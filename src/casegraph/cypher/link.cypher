// Follows save.cypher, create.cypher or unlink.cypher.
// An Action is named by the first link that reaches it, or by the first that gives an order.
UNWIND $given.episodes AS row
MATCH (e:Episode {tenant: $given.tenant, id: row.id})
USING INDEX e:Episode(tenant, id)
SET e.links = row.count
WITH e, row
CALL (row) {
  UNWIND row.TRIED AS link
  MATCH (d:DecisionPoint {tenant: $given.tenant, id: link.step})
  USING INDEX d:DecisionPoint(tenant, id)
  MERGE (a:Action {tenant: $given.tenant, scene: row.scene, key: link.target})
  ON CREATE SET a.name = link.properties.name, a.is_order = link.properties.is_order
  FOREACH (_ IN CASE WHEN link.properties.is_order AND NOT a.is_order THEN [1] ELSE [] END |
    SET a.name = link.properties.name, a.is_order = true
  )
  CREATE (d)-[edge:TRIED]->(a)
  SET edge = link.properties
}
FOREACH (link IN row.FIXED_BY |
  MERGE (a:Action {tenant: $given.tenant, scene: row.scene, key: link.target})
  ON CREATE SET a.name = link.properties.name, a.is_order = link.properties.is_order
  FOREACH (_ IN CASE WHEN link.properties.is_order AND NOT a.is_order THEN [1] ELSE [] END |
    SET a.name = link.properties.name, a.is_order = true
  )
  CREATE (e)-[edge:FIXED_BY]->(a)
  SET edge = link.properties
)
FOREACH (link IN row.RULED_OUT |
  MERGE (c:Cause {tenant: $given.tenant, scene: row.scene, name: link.target})
  CREATE (e)-[edge:RULED_OUT]->(c)
  SET edge = link.properties
)
