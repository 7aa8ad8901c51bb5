# plurisk on one machine. Copy .env.example to .env first, and see docs/operations.md.

x-settings: &settings
  PLURISK_DATABASE_URL: postgresql+psycopg://plurisk@postgres:5432/plurisk
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
  PLURISK_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
  PLURISK_HEARTBEAT_FILE: /tmp/heartbeat
  # Each worker sees all of the machine's cores, so its share is stated: two steps of one thread each.
  PLURISK_CONCURRENCY: ${PLURISK_CONCURRENCY:-2}
  OMP_NUM_THREADS: ${OMP_NUM_THREADS:-1}
  # These are passed on if .env sets them.
  PLURISK_API_KEY:
  PLURISK_AUDIT_RETENTION_DAYS:
  PLURISK_CACHE_BYTES:
  PLURISK_CORS_ORIGINS:
  PLURISK_ERROR_RETENTION_DAYS:
  PLURISK_GIVE_WAY_SECONDS:
  PLURISK_HEARTBEAT_SECONDS:
  PLURISK_LEASE_SECONDS:
  PLURISK_LOG_LEVEL:
  PLURISK_LOG_RETENTION_DAYS:
  PLURISK_MAX_ATTEMPTS:
  PLURISK_MAX_BOOSTED_LEVELS:
  PLURISK_MAX_CELLS:
  PLURISK_MAX_COLUMNS:
  PLURISK_MAX_EVENTS:
  PLURISK_MAX_EXPLANATION_MINUTES:
  PLURISK_MAX_FOREST_ROWS:
  PLURISK_MAX_ISOMAP_ROWS:
  PLURISK_MAX_JOB_HOURS:
  PLURISK_MAX_JSON_BYTES:
  PLURISK_MAX_JSON_DEPTH:
  PLURISK_MAX_JSON_VALUES:
  PLURISK_MAX_PREDICTION_ROWS:
  PLURISK_MAX_ROWS:
  PLURISK_MAX_SVM_ROWS:
  PLURISK_MAX_TRIALS:
  PLURISK_MAX_UNFINISHED_JOBS:
  PLURISK_MAX_UPLOAD_BYTES:
  PLURISK_MAX_WORKSPACE_BYTES:
  PLURISK_METRICS_KEY:
  PLURISK_OIDC_AUDIENCE:
  PLURISK_OIDC_CLIENT_ID:
  PLURISK_OIDC_CLIENT_SECRET:
  PLURISK_OIDC_GROUPS:
  PLURISK_OIDC_GROUPS_CLAIM:
  PLURISK_OIDC_ISSUER:
  PLURISK_OIDC_SCOPES:
  PLURISK_SESSION_HOURS:
  PLURISK_SHUTDOWN_SECONDS:
  PLURISK_SMALLEST_COUNT:
  PLURISK_STEP_MEMORY_BYTES:
  PLURISK_STEP_SECONDS:

x-plurisk: &plurisk
  build: .
  environment: *settings
  networks: [private]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker-health: &worker-health
  test: [CMD-SHELL, 'find "$$PLURISK_HEARTBEAT_FILE" -mmin -2 | grep -q .']
  interval: 15s
  start_period: 60s

services:
  postgres:
    image: postgres:17
    # The details of an error can quote a row.
    command: [postgres, -c, log_error_verbosity=terse, -c, max_connections=300]
    environment:
      POSTGRES_USER: plurisk
      POSTGRES_DB: plurisk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [private]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, plurisk]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    # It saves nothing. A lost message is sent again from the database.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    networks: [private]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      retries: 12

  migrate:
    <<: *plurisk
    command: [plurisk, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *plurisk
    command: [plurisk, api, --host, 0.0.0.0, --port, "8000"]
    ports: ["${PLURISK_LISTEN:-127.0.0.1:8000}:8000"]
    networks: [private, public]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/health/ready', trust_env=False).raise_for_status()"]
      interval: 15s
      start_period: 30s

  worker:
    <<: *plurisk
    command: [plurisk, worker, --queues, cpu]
    healthcheck: *worker-health

  gpu-worker:
    <<: *plurisk
    profiles: [gpu]
    build: {context: ., args: {DEVICE: gpu}}
    command: [plurisk, worker, --queues, gpu, --concurrency, "1"]
    healthcheck: *worker-health
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

networks:
  # It has no route out, so a worker can reach only the other services.
  private: {internal: true}
  public: {}

volumes:
  database: {}
