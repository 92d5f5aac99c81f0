// Follows lock.cypher. The next page of episodes whose links are yet to be looked over.
// Those that format 1 wrote have no count of links, and may need some if they have acted.
WITH t, COLLECT {
  MATCH (e:Episode)
  USING INDEX e:Episode(tenant, seq)
  WHERE e.tenant = $given.tenant AND e.seq > coalesce(t.linked_to, 0) AND t.linked IS NULL
  WITH e ORDER BY e.tenant, e.seq LIMIT $given.limit
  RETURN e
} AS page
OPTIONAL MATCH (n:CasegraphEntry {tenant: $given.tenant, key: $given.curation})
RETURN [n.key, n.seq, n.stamp, n.body] AS curation, size(page) AS length, last(page).seq AS last,
  COLLECT {
    UNWIND page AS e
    WITH e WHERE e.links > 0 OR e.links IS NULL
      AND (e.action IS NOT NULL OR COUNT { (e)-[:HAS_DECISION]->() } > 1)
    RETURN e {.id, .scene, count: e.links, links: COLLECT {
      MATCH (e)-[:HAS_DECISION*0..1]->()-[link:TRIED|FIXED_BY|RULED_OUT]->(target)
      RETURN link {.*, type: type(link), target: coalesce(target.key, target.name)}
    }}
  } AS episodes
