// An episode's signals
// :param {id: 'inc-1'}
// The strongest of its latest reading that stands. There are no rows if nothing stood out.
MATCH (e:Episode {tenant: $tenant, id: $id})-[:HAS_DECISION]->(d)
WHERE d.onset IS NOT NULL AND d.retracted IS NULL
WITH e, d ORDER BY d.position DESC LIMIT 1
MATCH (d)-[:BASED_ON]->(s {source_type: 'signal'})
RETURN s.summary AS signal, s.component AS component, s.read_in AS read_in, s.strength AS strength,
  s.began AS began, d.onset AS onset, e.status = 'resolved' AND d.confirmed AS confirmed
ORDER BY s.relevance_score DESC, strength DESC, signal
