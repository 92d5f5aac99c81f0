// Unreliable evidence sources
// A source either failed to answer, or answered and the decision based on it failed.
// Unconfirmed steps are counted apart. `confirmed` is null where the graph does not say.
MATCH (e:Episode {tenant: $tenant})-[:HAS_DECISION]->(d)-[:BASED_ON]->(s)
WHERE d.retracted IS NULL
CALL (d) {
  MATCH (d)-[:LEADS_TO]->(o) WHERE o.success IS NOT NULL
  // A confirmed step is judged by its confirmed outcomes alone.
  AND coalesce(o.confirmed = d.confirmed, true)
  WITH o ORDER BY o.timestamp
  WITH o.metric_name AS metric, last(collect(o.success)) AS success
  RETURN false IN collect(success) AS failure
}
WITH s.source_type AS type, s.source_id AS source,
  e.status = 'resolved' AND d.confirmed AS confirmed,
  count(*) AS uses,
  count(CASE WHEN s.status = 'failed' THEN 1 END) AS failed_to_answer,
  count(CASE WHEN s.status = 'ok' AND failure THEN 1 END) AS decision_failed
WHERE failed_to_answer + decision_failed > 0
RETURN type, source, uses, failed_to_answer, decision_failed,
  round(toFloat(failed_to_answer + decision_failed) / uses, 2) AS share, confirmed
ORDER BY coalesce(confirmed, true) DESC, failed_to_answer + decision_failed DESC, share DESC,
  type, source
LIMIT 100
