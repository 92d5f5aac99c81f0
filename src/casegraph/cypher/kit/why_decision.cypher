// Why a decision was made
// :param {id: 'inc-1', position: 1}
MATCH (e:Episode {tenant: $tenant, id: $id})-[:HAS_DECISION]->(d {position: $position})
OPTIONAL MATCH (before)-[:NEXT]->(d)
RETURN d.text AS decision, d.constraint_vector AS conditions, d.expected_value AS expected,
  COLLECT {
    MATCH (d)-[based:BASED_ON]->(s)
    RETURN s {.source_type, .source_id, .status, .summary, relevance: based.weight}
    ORDER BY based.weight DESC, s.source_id
  } AS evidence,
  before.text AS previous_decision,
  COLLECT {
    MATCH (before)-[:LEADS_TO]->(o)
    RETURN o {.name, .success, confirmed: e.status = 'resolved' AND o.confirmed}
    ORDER BY o.timestamp
  } AS previous_outcomes,
  d.recorded_by AS recorded_by,
  e.status = 'resolved' AND d.confirmed AS confirmed
