# Two gateway replicas on PostgreSQL, Valkey and OPA, reachable from this machine on ports 8420 and 8421.
# Put the six passwords in deploy/.env first, each from `openssl rand -hex 24`, then:
#   docker compose -f deploy/compose.yaml up --build --detach
name: memwarden

x-settings: &settings
  MEMWARDEN_DATABASE_URL: postgresql://memwarden_memory:${MEMORY_PASSWORD:?}@postgres/memwarden_memory
  MEMWARDEN_VAULT_URL: postgresql://memwarden_vault:${VAULT_PASSWORD:?}@postgres/memwarden_vault
  MEMWARDEN_LEDGER_URL: postgresql://memwarden_ledger:${LEDGER_PASSWORD:?}@postgres/memwarden_ledger
  MEMWARDEN_REDIS_URL: redis://:${VALKEY_PASSWORD:?}@valkey:6379
  MEMWARDEN_OPA_URL: http://opa:8181

x-gateway: &gateway
  image: memwarden
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes: ["data:/data"]  # the root key and the signing key: keep a copy apart from the database's backups

x-replica: &replica
  <<: *gateway
  environment: *settings
  networks: [inside, outside]
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    init: {condition: service_completed_successfully}

services:
  init:
    <<: *gateway
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [init]
    networks: [inside]
    environment:
      <<: *settings
      MEMWARDEN_DATABASE_OWNER_URL: postgresql://memwarden_owner:${OWNER_PASSWORD:?}@postgres/memwarden_memory
      MEMWARDEN_LEDGER_OWNER_URL: postgresql://memwarden_owner:${OWNER_PASSWORD:?}@postgres/memwarden_ledger
    depends_on:
      postgres: {condition: service_healthy}
      valkey: {condition: service_started}
      opa: {condition: service_started}

  gateway-1:
    <<: *replica
    ports: ["127.0.0.1:8420:8420"]

  gateway-2:
    <<: *replica
    ports: ["127.0.0.1:8421:8420"]

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    networks: [inside]
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?}
      MEMORY_PASSWORD: ${MEMORY_PASSWORD:?}
      VAULT_PASSWORD: ${VAULT_PASSWORD:?}
      LEDGER_PASSWORD: ${LEDGER_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./postgres/setup.psql:/docker-entrypoint-initdb.d/setup.sql:ro
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    networks: [inside]
    command: [valkey-server, --appendonly, "yes", --appendfsync, always, --requirepass, "${VALKEY_PASSWORD:?}"]
    volumes: ["valkey:/data"]

  opa:
    image: openpolicyagent/opa:1.17.0
    restart: unless-stopped
    networks: [inside]
    command: [run, --server, --addr, "0.0.0.0:8181", --skip-version-check, --log-level, error, /policy]
    volumes: ["./opa:/policy:ro"]

networks:
  inside: {internal: true}
  outside: {}

volumes:
  data: {}
  postgres: {}
  valkey: {}
