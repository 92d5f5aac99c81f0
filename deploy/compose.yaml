# One machine, with every store. See docs/deploying.md.
# Two of the passwords go into URLs, so use letters and digits only.
name: casegraph

x-casegraph: &casegraph
  build: ..
  restart: unless-stopped
  stop_grace_period: 40s # `serve` gives its requests 25 s to finish
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    CASEGRAPH_GRAPH_URL: bolt://neo4j:7687
    CASEGRAPH_GRAPH_PASSWORD: ${GRAPH_PASSWORD:?set it to at least 8 letters and digits}
    CASEGRAPH_WORKING_URL: redis://:${REDIS_PASSWORD:?set it to letters and digits}@redis:6379/0
    CASEGRAPH_FACTS_URL: oracle://casegraph:${FACTS_PASSWORD:?set it to letters and digits}@oracle:1521/?service_name=FREEPDB1
    CASEGRAPH_COLD_URL: /cold
    CASEGRAPH_CONSOLE_URL: # these two are passed on where set; see docs/notifications.md
    CASEGRAPH_NOTIFY:
  volumes: ["cold:/cold"]
  depends_on:
    neo4j: {condition: service_healthy}
    oracle: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  serve:
    <<: *casegraph
    command: [serve, --host, 0.0.0.0, --port, "8377"]
    ports: ["127.0.0.1:8377:8377"]

  jobs:
    <<: *casegraph
    command: [jobs, run, --all-tenants]
    healthcheck: {disable: true} # the image's check is for `serve`

  neo4j:
    image: neo4j:5.26
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      NEO4J_AUTH: neo4j/${GRAPH_PASSWORD:?set it to at least 8 letters and digits}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"] # for Neo4j Browser
    volumes: ["neo4j:/data"]
    healthcheck:
      test: [CMD-SHELL, 'NEO4J_PASSWORD="$${NEO4J_AUTH#*/}" cypher-shell -u neo4j "RETURN 1"']
      interval: 15s
      timeout: 15s
      start_period: 2m

  oracle:
    image: gvenzl/oracle-free:23-slim
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      ORACLE_PASSWORD: ${ORACLE_ADMIN_PASSWORD:?set it to letters and digits}
      APP_USER: casegraph
      APP_USER_PASSWORD: ${FACTS_PASSWORD:?set it to letters and digits}
    volumes: ["oracle:/opt/oracle/oradata"]
    healthcheck:
      test: [CMD, healthcheck.sh]
      interval: 10s
      timeout: 10s
      start_period: 5m

  redis:
    image: redis:7.4
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?set it to letters and digits}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it to letters and digits}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 3s
      start_period: 30s

volumes:
  cold:
  neo4j:
  oracle:
  redis:
