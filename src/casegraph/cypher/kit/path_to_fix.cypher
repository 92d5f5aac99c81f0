// The usual path from a symptom to its fix
// :param {symptom: 'pressure low'}
// Resolved episodes whose opening has every word of the symptom, by their confirmed steps alone.
MATCH (e:Episode {tenant: $tenant})-[:CAUSED_BY {confirmed: true}]->(c:Cause)
WHERE all(word IN split(toLower($symptom), ' ') WHERE toLower(e.text) CONTAINS word)
WITH e, c, COLLECT {
  MATCH (e)-[:HAS_DECISION]->(d) WHERE d.position > 0 AND d.retracted IS NULL
  OPTIONAL MATCH (d)-[tried:TRIED {confirmed: true}]->(a)
  WITH d, CASE
    WHEN tried IS NOT NULL
      THEN a.name + CASE WHEN tried.worked THEN ' (worked)' ELSE ' (failed)' END
    WHEN d.confirmed AND d.rules_out IS NOT NULL THEN 'rule out ' + d.rules_out
    WHEN d.confirmed AND d.checked IS NOT NULL
      THEN reduce(words = 'check ' + head(d.checked), name IN tail(d.checked) | words + ', ' + name)
  END AS step
  WHERE step IS NOT NULL
  RETURN step ORDER BY d.position
} AS path, COLLECT { MATCH (e)-[:FIXED_BY]->(a) RETURN a.name ORDER BY a.name } AS fixed_by
ORDER BY e.time DESC, e.id
WITH e.scene AS scene, path, c.name AS cause, fixed_by, collect(e.id) AS ids
RETURN scene, path, cause, fixed_by, size(ids) AS episodes, ids[..10] AS examples
ORDER BY episodes DESC, size(path), scene, cause LIMIT 100
