// One trajectory
// :param {id: 'inc-1'}
MATCH (e:Episode {tenant: $tenant, id: $id})
MATCH (e)-[:!NEXT]->{0,3}(node)
WITH DISTINCT node
RETURN node, [(node)-[link]->() | link] AS links
