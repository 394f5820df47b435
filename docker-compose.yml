# docker compose up -d                   one bot on SQLite, at 127.0.0.1:8787
# docker compose --profile team up -d    two replicas on PostgreSQL, at ports 8787 and 8788

x-environment: &environment
  CALL_HOST: 0.0.0.0
  CALL_PORT: "8787"
  CALL_WEBHOOK_TOKEN: ${CALL_WEBHOOK_TOKEN:?add it to .env, for example from `openssl rand -hex 24`}

x-bot: &bot
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: .env
      required: false

x-replica: &replica
  <<: *bot
  profiles: [team]
  environment:
    <<: *environment
    CALL_DATABASE_URL: postgresql://calldebug@postgres/calldebug
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  bot:
    <<: *bot
    profiles: [""] # only when no profile is named
    environment: *environment
    ports: ["127.0.0.1:${CALL_PORT:-8787}:8787"]
    volumes: ["data:/data"]

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8787:8787"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8788:8787"]

  postgres:
    image: postgres:17
    profiles: [team]
    restart: unless-stopped
    environment:
      POSTGRES_USER: calldebug
      # Set it in .env. Demanding it here would stop the single bot too; the image demands it.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, calldebug]
      interval: 5s
      retries: 12
    volumes: ["postgres:/var/lib/postgresql/data"]

volumes:
  data:
  postgres:
