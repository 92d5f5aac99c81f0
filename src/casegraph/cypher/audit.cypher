// One page of episodes: the last one's number, and those whose graph has lost or gained a part.
// The page ends with the episode that brings it to `nodes`.
OPTIONAL MATCH (t:CasegraphTenant {tenant: $given.tenant})
SET t.lock = true
WITH t
MATCH (e:Episode)
USING INDEX e:Episode(tenant, seq)
WHERE e.tenant = $given.tenant AND e.seq > $given.after AND e.seq <= t.seq
WITH e ORDER BY e.tenant, e.seq LIMIT 2000
WITH collect(e) AS episodes
WITH episodes, reduce(page = {length: 0, nodes: 0}, e IN episodes |
  CASE WHEN page.nodes < $given.nodes
    THEN {length: page.length + 1, nodes: page.nodes + coalesce(e.nodes, $given.nodes)}
    ELSE page
  END
) AS page
UNWIND episodes[..page.length] AS e
WITH e, COUNT { (e)-[:HAS_DECISION]->()-[:BASED_ON|LEADS_TO|TRIGGERS*0..2]->() }
      + COUNT { (e)-[:TRIGGERS|CAUSED_BY|ALSO_CAUSED_BY]->() } AS nodes,
  COUNT { (e)-[:HAS_DECISION*0..1]->()-[:TRIED|FIXED_BY|RULED_OUT]->() } AS links,
  COUNT { (e)-[:LOCATED_IN]->() } + COUNT {
    MATCH (e)-[:HAS_DECISION]->()-[seen:OBSERVED]->(c)
    WHERE COUNT { (c)-[:CALLS]->(callee) WHERE callee.name IN seen.callees } = size(seen.callees)
  } AS components
WITH e, nodes <> e.nodes OR links <> e.links OR components <> coalesce(e.components, 0) AS is_broken
RETURN max(e.seq) AS last,
  collect(CASE WHEN is_broken THEN e.id END) AS broken
