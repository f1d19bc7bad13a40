# Temporal on PostgreSQL, its UI, a worker and the console, for one machine. See docs/guides/service.md.
# Temporal has no authentication here, so every port is published on loopback only.
name: pawl

x-password: &password ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that initialises the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 3s
      retries: 40

  schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - { source: dynamic, target: /etc/temporal/dynamic.yaml }
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      retries: 60

  namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -euc]
    command:
      # A new server, and then a new namespace, take some seconds to be ready.
      - |
        prepare() {
          temporal operator namespace describe --namespace default >/dev/null 2>&1 ||
            temporal operator namespace create --namespace default --retention 720h
          temporal operator search-attribute create --namespace default \
            --name PawlCluster --type Keyword --name PawlPhase --type Keyword --name PawlRun --type Keyword
        }
        for _ in $$(seq 60); do prepare && exit; sleep 2; done
        exit 1

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8080:8080

  worker:
    build: .
    image: pawl:0.3.0
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    # It must be able to read the kubeconfigs in PAWL_DIR.
    user: ${PAWL_UID:-1000}
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 30s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      PAWL_CONFIG: /etc/pawl/pawl.yaml
    volumes:
      - ${PAWL_DIR:-./examples/worker}:/etc/pawl:ro
    env_file:
      - { path: "${PAWL_DIR:-./examples/worker}/worker.env", required: false }
    tmpfs:
      # helm is installed here when a run first needs it.
      - /tmp:exec,mode=1777
    ports:
      - 127.0.0.1:9464:9464
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 15s
      start_period: 30s

  # `docker compose logs console` shows its URL, with the token.
  console:
    image: pawl:0.3.0
    pull_policy: never
    restart: unless-stopped
    depends_on:
      worker: { condition: service_started }
    command: [console]
    # Without OIDC it listens only on loopback, which has to be the host's for a browser to reach it.
    network_mode: host
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    environment:
      TEMPORAL_ADDRESS: 127.0.0.1:7233
      PAWL_CONSOLE_CONFIG: /etc/pawl/console.yaml
    volumes:
      - ./examples/console/local.yaml:/etc/pawl/console.yaml:ro

configs:
  dynamic:
    content: "{}"

volumes:
  database:
