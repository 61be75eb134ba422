# Three workers and a server on PostgreSQL. See docs/operations.md.
name: ledgerun

x-ledgerun: &ledgerun
  build: .
  init: true
  restart: unless-stopped
  # As long as a model call may take, so that a deploy makes no outcome unknown.
  stop_grace_period: 11m
  environment:
    LEDGERUN_DATABASE_URL: postgres://ledgerun@postgres/ledgerun
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    TEMPORAL_ADDRESS: temporal:7233
  volumes:
    - keys:/keys
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_healthy }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7700/readyz').then(({ ok }) => process.exit(Number(!ok)))"]
    interval: 10s

services:
  worker:
    <<: *ledgerun
    command: [worker, --health-port, "7700"]
    deploy: { replicas: 3 }

  serve:
    <<: *ledgerun
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:7700:7700"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ledgerun
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ledgerun]
      interval: 2s
      retries: 30

  # Temporal's development server. In production, point TEMPORAL_ADDRESS at a cluster or at Temporal Cloud.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: >-
      server start-dev --headless --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
      --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=FULL
      --dynamic-config-value history.transferProcessorMaxPollRPS=10000
      --dynamic-config-value history.timerProcessorMaxPollRPS=10000
      --dynamic-config-value system.enableActivityEagerExecution=true
    volumes:
      - temporal:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 2s
      retries: 30

volumes:
  keys:
  postgres:
  temporal:
