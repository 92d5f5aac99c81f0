CREATE CONSTRAINT casegraph_format IF NOT EXISTS FOR (f:CasegraphFormat) REQUIRE f.name IS UNIQUE;
CREATE CONSTRAINT casegraph_tenant IF NOT EXISTS FOR (t:CasegraphTenant) REQUIRE t.tenant IS UNIQUE;
CREATE CONSTRAINT casegraph_entry IF NOT EXISTS FOR (n:CasegraphEntry) REQUIRE (n.tenant, n.key) IS UNIQUE;
CREATE CONSTRAINT casegraph_episode IF NOT EXISTS FOR (e:Episode) REQUIRE (e.tenant, e.id) IS UNIQUE;
CREATE CONSTRAINT casegraph_decision IF NOT EXISTS FOR (d:DecisionPoint) REQUIRE (d.tenant, d.id) IS UNIQUE;
CREATE CONSTRAINT casegraph_cause IF NOT EXISTS FOR (c:Cause) REQUIRE (c.tenant, c.scene, c.name) IS UNIQUE;
CREATE CONSTRAINT casegraph_action IF NOT EXISTS FOR (a:Action)
  REQUIRE (a.tenant, a.scene, a.key) IS UNIQUE;
CREATE CONSTRAINT casegraph_component IF NOT EXISTS FOR (c:Component)
  REQUIRE (c.tenant, c.scene, c.name) IS UNIQUE;
CREATE CONSTRAINT casegraph_note IF NOT EXISTS FOR (n:CasegraphNote) REQUIRE (n.tenant, n.key) IS UNIQUE;
CREATE INDEX casegraph_episode_seq IF NOT EXISTS FOR (e:Episode) ON (e.tenant, e.seq);
CREATE INDEX casegraph_entry_seq IF NOT EXISTS FOR (n:CasegraphEntry) ON (n.tenant, n.seq);
CALL db.awaitIndexes(100);
// The stamp comes last, so a graph that has it has the whole schema.
MERGE (f:CasegraphFormat {name: 'casegraph'})
ON CREATE SET f.version = $given.version, f.first_version = $given.version;
