# Set POSTGRES_PASSWORD and STRIDEWATCH_ADMIN_TOKEN, in the environment or in .env, then `docker compose up`.
# With `--profile gpu`, also set STRIDEWATCH_PROJECT, STRIDEWATCH_RUNNER_TOKEN and STRIDEWATCH_ALLOW_REPO.
name: stridewatch

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: stridewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first start answers on its socket before it is ready.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "stridewatch"]
      interval: 5s
      retries: 12

  service:
    build:
      context: .
      target: service
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      STRIDEWATCH_DATABASE_URL: postgresql://stridewatch@postgres/stridewatch
      # Outside the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      STRIDEWATCH_ADMIN_TOKEN: ${STRIDEWATCH_ADMIN_TOKEN:?set STRIDEWATCH_ADMIN_TOKEN}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
      STRIDEWATCH_LOG_LEVEL: ${STRIDEWATCH_LOG_LEVEL:-warning}
      STRIDEWATCH_PUBLIC_URL: ${STRIDEWATCH_PUBLIC_URL:-}
      STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS: ${STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS:-}
    ports:
      - 127.0.0.1:8470:8470
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/readyz', timeout=5)"]
      interval: 10s
      start_period: 30s

  runner:
    profiles: [gpu]
    build:
      context: .
      target: runner
    restart: unless-stopped
    depends_on:
      service:
        condition: service_healthy
    command: ["runner", "--device", "cuda", "--allow-repo", "${STRIDEWATCH_ALLOW_REPO:-}"]
    environment:
      STRIDEWATCH_URL: http://service:8470
      STRIDEWATCH_PROJECT: ${STRIDEWATCH_PROJECT:-}
      STRIDEWATCH_TOKEN: ${STRIDEWATCH_RUNNER_TOKEN:-}
    volumes:
      - runner:/home/stridewatch
    stop_grace_period: 30m
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  database:
  runner:
