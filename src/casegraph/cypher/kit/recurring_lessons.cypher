// Recurring lessons
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION|LEADS_TO|TRIGGERS*1..3]->(r:ReflectionTag)
WITH e, r ORDER BY e.time DESC, e.id
WITH e.scene AS scene, r.tag_type AS lesson, collect(DISTINCT e.id) AS ids, max(r.severity) AS severity,
  head(collect(r.suggestion)) AS latest
WHERE size(ids) > 1
RETURN scene, lesson, size(ids) AS episodes, severity, latest, ids[..10] AS examples
ORDER BY episodes DESC, scene, lesson LIMIT 100
