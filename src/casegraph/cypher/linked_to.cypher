// Follows lock.cypher. A page counts as looked over only if the curation is still the same.
WITH t
OPTIONAL MATCH (n:CasegraphEntry {tenant: $given.tenant, key: $given.curation})
WITH t, n WHERE coalesce(n.stamp, 0) = $given.stamp
SET t.linked_to = $given.last, t.linked = coalesce(t.linked, CASE WHEN $given.is_last THEN true END)
RETURN t.linked AS linked
