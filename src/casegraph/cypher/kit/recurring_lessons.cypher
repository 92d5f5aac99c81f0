// Recurring lessons
// Unconfirmed ones are counted apart. `confirmed` is null where the graph does not say.
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION|LEADS_TO*0..2]->(source)-[:TRIGGERS]->(r)
WHERE NOT EXISTS { (source)<-[:LEADS_TO]-({retracted: true}) }
WITH e, r, e.status = 'resolved' AND (source = e OR source.confirmed) AS confirmed
ORDER BY e.time DESC, e.id
WITH e.scene AS scene, r.tag_type AS lesson, confirmed,
  collect(DISTINCT e.id) AS ids,
  max(r.severity) AS severity,
  head(collect(r.suggestion)) AS latest
WHERE size(ids) > 1
RETURN scene, lesson, size(ids) AS episodes, severity, latest, ids[..10] AS examples, confirmed
ORDER BY coalesce(confirmed, true) DESC, episodes DESC, scene, lesson LIMIT 100
