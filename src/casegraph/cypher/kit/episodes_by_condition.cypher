// Episodes by condition range
// :param {condition: 'load', low: 0.6, high: 0.7}
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->(d)
WITH e, d, coalesce(d['c_' + $condition], head([
  at IN range(0, size(coalesce(d.read_names, [])) - 1)
  WHERE d.read_names[at] = $condition | d.read_values[at]])) AS value
WHERE $low <= value <= $high AND d.retracted IS NULL
WITH e, d, value ORDER BY d.position
WITH e, head(collect(d)) AS step, head(collect(value)) AS value
OPTIONAL MATCH (e)-[:CAUSED_BY {confirmed: true}]->(c)
RETURN e.id AS episode, e.scene AS scene, e.time AS time, value,
  c.name AS cause, e.status = 'resolved' AND step.confirmed AS confirmed
ORDER BY time DESC, episode LIMIT 100
