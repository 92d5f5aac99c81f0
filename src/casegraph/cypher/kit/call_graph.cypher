// The call graph, and how often each component was at fault
// :param {scene: 'shop'}
// Only a confirmed cause counts as a fault. The Graph view draws `node` and `calls`.
MATCH (c:Component {tenant: $tenant})
WHERE toLower(c.scene) = toLower($scene)
WITH c, COLLECT {
  MATCH (e)-[:LOCATED_IN]->(c)
  RETURN e.id ORDER BY e.time DESC, e.id
} AS episodes
RETURN c.name AS component, size(episodes) AS at_fault, episodes[..10] AS examples,
  COLLECT { MATCH (c)-[:CALLS]->(callee) RETURN callee.name ORDER BY callee.name } AS callees,
  c AS node, [(c)-[edge:CALLS]->() | edge] AS calls
ORDER BY at_fault DESC, component LIMIT 300
