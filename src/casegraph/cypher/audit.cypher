// One page of episodes: the last one's number, and those whose graph has lost or gained a node.
OPTIONAL MATCH (t:CasegraphTenant {tenant: $tenant})
SET t.lock = true
WITH t
MATCH (e:Episode)
USING INDEX e:Episode(tenant, seq)
WHERE e.tenant = $tenant AND e.seq > $after AND e.seq <= t.seq
WITH e ORDER BY e.tenant, e.seq LIMIT 2000
WITH e, COUNT { (e)-[:HAS_DECISION]->()-[:BASED_ON|LEADS_TO|TRIGGERS*0..2]->() }
      + COUNT { (e)-[:TRIGGERS|CAUSED_BY]->() } AS found
RETURN max(e.seq) AS last, collect(CASE WHEN found <> e.nodes THEN e.id END) AS broken
