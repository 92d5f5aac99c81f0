// Episodes by condition range
// :param {condition: 'load', low: 0.6, high: 0.7}
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->(d)
WITH e, d, d['c_' + $condition] AS value
WHERE $low <= value <= $high
WITH e, value ORDER BY d.position
WITH e, head(collect(value)) AS value
OPTIONAL MATCH (e)-[:CAUSED_BY {confirmed: true}]->(c)
RETURN e.id AS episode, e.scene AS scene, e.time AS time, value, c.name AS cause
ORDER BY time DESC, episode LIMIT 100
