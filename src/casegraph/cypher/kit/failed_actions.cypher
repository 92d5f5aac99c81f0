// Failed actions
// An action failed if its latest verdict on any metric is a failure.
// Unconfirmed verdicts are counted apart.
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->()-[tried:TRIED]->(a:Action)
WITH a, tried.confirmed AS confirmed,
  count(CASE WHEN NOT tried.worked THEN 1 END) AS failed,
  count(*) AS judged,
  collect(DISTINCT CASE WHEN NOT tried.worked THEN e.id END) AS episodes
WHERE failed > 0
RETURN a.scene AS scene, a.name AS action, failed, judged, episodes[..10] AS examples, confirmed
ORDER BY confirmed DESC, failed DESC, scene, action LIMIT 100
