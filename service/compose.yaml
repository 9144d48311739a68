# POSTGRES_PASSWORD=... docker compose --file service/compose.yaml up --detach
name: driftgate

services:
  driftgate:
    build:
      context: ..
      dockerfile: service/Dockerfile
    environment:
      DRIFTGATE_DATABASE: postgresql://driftgate@postgres/driftgate
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      DRIFTGATE_ALLOWED_HOSTS: '["driftgate"]'
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - home:/var/lib/driftgate
      # A large input is unpacked and staged in /tmp, so that must be on disk.
      - tmp:/tmp
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 1m
    read_only: true
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: driftgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, driftgate]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  home:
  tmp:
  database:
