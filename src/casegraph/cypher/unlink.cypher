// Removes what link.cypher draws: an episode's own links, and its steps' from position `keep` on.
CALL () {
  UNWIND $given.episodes AS row
  MATCH (e:Episode {tenant: $given.tenant, id: row.id})
  USING INDEX e:Episode(tenant, id)
  CALL (e, row) {
    MATCH (e)-[link:FIXED_BY|RULED_OUT]->(target)
    RETURN link, target
    UNION ALL
    MATCH (e)-[:HAS_DECISION]->(d) WHERE d.position >= row.keep
    MATCH (d)-[link:TRIED]->(target)
    RETURN link, target
  }
  WITH target, collect(link) AS links, target.name IN collect(link.name) AS gave_name
  FOREACH (link IN links | DELETE link)
  // An Action never keeps words that only an erased episode had.
  WITH target, gave_name
  CALL (target, gave_name) {
    WITH target WHERE gave_name AND target:Action
    WITH target WHERE NOT EXISTS { (target)<-[same]-() WHERE same.name = target.name }
    MATCH (target)<-[other]-()
    WITH target, other ORDER BY other.is_order DESC LIMIT 1
    SET target.name = other.name, target.is_order = other.is_order
  }
  WITH target WHERE NOT EXISTS { (target)--() }
  DELETE target
}
