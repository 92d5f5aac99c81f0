// Failed actions
// An action failed if its latest verdict on any metric is a failure.
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->(d)-[:LEADS_TO]->(o)
WHERE d.position > 0 AND o.success IS NOT NULL
WITH e, d, o ORDER BY o.timestamp
WITH e, d, o.metric_name AS metric, last(collect(o.success)) AS success
WITH e, d, NOT min(success) AS failure
WITH e.scene AS scene, d.text AS action, count(CASE WHEN failure THEN 1 END) AS failed, count(*) AS judged,
  collect(DISTINCT CASE WHEN failure THEN e.id END) AS episodes
WHERE failed > 0
RETURN scene, action, failed, judged, episodes[..10] AS examples
ORDER BY failed DESC, scene, action LIMIT 100
