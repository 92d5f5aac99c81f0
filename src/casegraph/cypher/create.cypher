// What save.cypher makes of new episodes that have only an opening and perhaps a confirmed cause,
// without its look-ups.
UNWIND $given.groups AS group
CALL (group) {
  UNWIND group.causes AS name
  MERGE (c:Cause {tenant: $given.tenant, scene: group.scene, name: name})
  RETURN collect(c) AS causes
}
UNWIND group.rows AS row
CREATE (e)-[:HAS_DECISION]->(d)
SET e = row.node, e.time = datetime(row.time), d = row.opening, d.timestamp = datetime(row.time)
// Labelled last, so that the indexes are consulted once and not for each property.
SET e:Episode, d:DecisionPoint
FOREACH (c IN causes | CREATE (e)-[:CAUSED_BY {confirmed: true}]->(c))
