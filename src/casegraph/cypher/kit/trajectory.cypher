// One trajectory
// :param {id: 'inc-1'}
// Of the components, it draws only the one at fault. call_graph.cypher has the rest.
MATCH (e:Episode {tenant: $tenant, id: $id})
MATCH (e)-[:!(NEXT|OBSERVED|CALLS)]->{0,3}(node)
WITH DISTINCT node
RETURN node, [(node)-[link:!(OBSERVED|CALLS)]->() | link] AS links
