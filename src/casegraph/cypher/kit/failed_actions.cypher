// Failed actions
// An action failed if its latest verdict on any metric is a failure.
// Unconfirmed verdicts are counted apart. `confirmed` is null where the graph does not say.
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->(d)-[:LEADS_TO]->(o)
WHERE d.position > 0 AND o.success IS NOT NULL
WITH e, d, o, e.status = 'resolved' AND o.confirmed AS confirmed ORDER BY o.timestamp
WITH e, d, confirmed, o.metric_name AS metric, last(collect(o.success)) AS success
WITH e, d, confirmed, NOT min(success) AS failure
WITH e.scene AS scene, d.text AS action, confirmed,
  count(CASE WHEN failure THEN 1 END) AS failed,
  count(*) AS judged,
  collect(DISTINCT CASE WHEN failure THEN e.id END) AS episodes
WHERE failed > 0
RETURN scene, action, failed, judged, episodes[..10] AS examples, confirmed
ORDER BY coalesce(confirmed, true) DESC, failed DESC, scene, action LIMIT 100
