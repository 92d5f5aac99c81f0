// What fixes a cause
// :param {cause: 'sensor drift'}
// Counts episodes, by their confirmed steps alone.
// An action that worked in the end has not failed. One that only went as planned is left out.
MATCH (e:Episode {tenant: $tenant})-[:CAUSED_BY {confirmed: true}]->(c:Cause)
WHERE toLower(c.name) = toLower($cause)
MATCH (e)-[:HAS_DECISION*0..1]->()-[link:TRIED|FIXED_BY {confirmed: true}]->(a:Action)
WITH e, a, 'FIXED_BY' IN collect(type(link)) AS fixed,
  false IN collect(link.worked) AS has_failed
WHERE fixed OR has_failed
ORDER BY e.time DESC, e.id
WITH a, count(*) AS tried, collect(CASE WHEN fixed THEN e.id END) AS fixed
RETURN a.scene AS scene, a.name AS action, size(fixed) AS worked, tried - size(fixed) AS failed,
  round(toFloat(size(fixed)) / tried, 2) AS share, fixed[..10] AS examples
ORDER BY worked DESC, failed, scene, action LIMIT 100
