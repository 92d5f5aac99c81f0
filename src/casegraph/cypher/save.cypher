MATCH (t:CasegraphTenant {tenant: $given.tenant})
SET t.seq = $given.seq, t.digest = $given.digest, t.name = $given.tenant
// Links that were drawn by another curation must be looked over.
FOREACH (_ IN CASE WHEN $given.moves_links THEN [1] ELSE [] END | REMOVE t.linked, t.linked_to)
FOREACH (entry IN $given.entries |
  MERGE (n:CasegraphEntry {tenant: $given.tenant, key: entry.key})
  SET n += entry
)
WITH t
UNWIND $given.episodes AS row
OPTIONAL MATCH (previous:DecisionPoint {tenant: $given.tenant, id: row.previous})
USING INDEX previous:DecisionPoint(tenant, id)
MERGE (e:Episode {tenant: $given.tenant, id: row.id})
SET e = row.node
FOREACH (tag IN row.reflections |
  CREATE (e)-[:TRIGGERS {weight: tag.severity}]->(r:ReflectionTag {tenant: $given.tenant})
  SET r += tag
)
FOREACH (link IN row.causes |
  MERGE (c:Cause {tenant: $given.tenant, scene: row.node.scene, name: link.name})
  FOREACH (_ IN CASE WHEN link.type = 'CAUSED_BY' THEN [1] ELSE [] END |
    CREATE (e)-[:CAUSED_BY {confirmed: link.confirmed}]->(c)
  )
  FOREACH (_ IN CASE WHEN link.type = 'ALSO_CAUSED_BY' THEN [1] ELSE [] END |
    CREATE (e)-[:ALSO_CAUSED_BY {confirmed: link.confirmed}]->(c)
  )
)
WITH e, row, previous
UNWIND row.decisions AS tree
CREATE (e)-[:HAS_DECISION]->(d:DecisionPoint {tenant: $given.tenant})
SET d += tree.node
FOREACH (source IN tree.evidence |
  CREATE (d)-[:BASED_ON {weight: source.relevance_score}]->(s:EvidenceSource {tenant: $given.tenant})
  SET s += source
)
FOREACH (outcome IN tree.outcomes |
  CREATE (d)-[:LEADS_TO {weight: outcome.node.impact}]->(o:OutcomeMetric {tenant: $given.tenant})
  SET o += outcome.node
  FOREACH (tag IN outcome.reflections |
    CREATE (o)-[:TRIGGERS {weight: tag.severity}]->(r:ReflectionTag {tenant: $given.tenant})
    SET r += tag
  )
)
WITH e, previous, d ORDER BY d.position
WITH e, previous, collect(d) AS created
WITH CASE WHEN previous IS NULL THEN created ELSE [previous] + created END AS chain
UNWIND range(1, size(chain) - 1) AS i
WITH chain[i - 1] AS earlier, chain[i] AS later
CREATE (earlier)-[:NEXT]->(later)
