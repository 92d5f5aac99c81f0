// Older records are read as they are. The stamp keeps older versions away from newer ones.
MATCH (f:CasegraphFormat {name: 'casegraph'})
WHERE f.version < $given.version
SET f.version = $given.version
