// Episodes by condition range
// :param {condition: 'load', low: 0.6, high: 0.7}
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->(d)
WHERE $low <= d['c_' + $condition] <= $high AND d.retracted IS NULL
WITH e, d ORDER BY d.position
WITH e, head(collect(d)) AS step
OPTIONAL MATCH (e)-[:CAUSED_BY {confirmed: true}]->(c)
RETURN e.id AS episode, e.scene AS scene, e.time AS time, step['c_' + $condition] AS value,
  c.name AS cause, e.status = 'resolved' AND step.confirmed AS confirmed
ORDER BY time DESC, episode LIMIT 100
