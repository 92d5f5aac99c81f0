// Older records are read as they are. The stamp keeps older versions away from newer ones.
MATCH (f:CasegraphFormat {name: 'casegraph'})
WHERE f.version < $version
SET f.version = $version
