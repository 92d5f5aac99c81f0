// From the indexes alone, so that no record is loaded.
RETURN
  COLLECT {
    MATCH (e:Episode)
    USING INDEX e:Episode(tenant, seq)
    WHERE e.tenant = $given.tenant AND e.seq > 0
    RETURN e.seq
  } AS episodes,
  COLLECT {
    MATCH (n:CasegraphEntry)
    USING INDEX n:CasegraphEntry(tenant, seq)
    WHERE n.tenant = $given.tenant AND n.seq > 0
    RETURN n.seq
  } AS entries
