# Untried: no Docker engine has run this file. It is for a trial on one machine, with Temporal's development server.
# Set the variables that it names, then: docker compose -f deploy/compose.yaml up --build
x-orchestrator: &orchestrator
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 2m
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_started}
  volumes:
    - ${FILES:-../examples/shop}:/files:ro
    - reports:/project/reports
    - signing:/signing
    # For a project of your own, mount the folder that holds its orchestrator.toml at /project.
  environment:
    ORCHESTRATOR_DATABASE_URL: postgresql://orchestrator@postgres/orchestrator
    ORCHESTRATOR_SIGNING_DIR: /signing
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ORCHESTRATOR_TEMPORAL_ADDRESS: temporal:7233
    ORCHESTRATOR_API_KEY: ${ORCHESTRATOR_API_KEY:?choose a key}
    ORCHESTRATOR_MODEL: ${ORCHESTRATOR_MODEL:?name a model}
    OPENAI_BASE_URL: ${OPENAI_BASE_URL:?name its endpoint}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}

services:
  server:
    <<: *orchestrator
    command: [serve, --host, 0.0.0.0, --files, /files]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *orchestrator
    command: [worker, --files, /files]
    deploy: {replicas: 3}
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=250]  # 50 for the server and for each worker, and some to spare
    restart: unless-stopped
    environment:
      POSTGRES_USER: orchestrator
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: ["journal:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, orchestrator]
      interval: 2s
      retries: 30
  temporal:
    # It keeps nothing: the servers hand over again whatever the journal says is due.
    image: temporalio/temporal
    restart: unless-stopped
    command: [server, start-dev, --ip, 0.0.0.0, --headless]

volumes:
  journal:
  reports:
  signing:
