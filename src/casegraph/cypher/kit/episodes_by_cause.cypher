// Episodes by confirmed cause
// :param {cause: 'sensor drift'}
MATCH (e:Episode {tenant: $tenant})-[:CAUSED_BY {confirmed: true}]->(c:Cause)
WHERE toLower(c.name) = toLower($cause)
RETURN e.id AS episode, e.scene AS scene, e.time AS time, e.text AS text, e.action AS action
ORDER BY time DESC, episode LIMIT 100
