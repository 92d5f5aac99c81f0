// One trajectory
// :param {id: 'inc-1'}
MATCH (e:Episode {tenant: $tenant, id: $id})
MATCH (e)-[:HAS_DECISION|BASED_ON|LEADS_TO|TRIGGERS|CAUSED_BY*0..3]->(node)
RETURN node, [(node)-[link]->() | link] AS links
