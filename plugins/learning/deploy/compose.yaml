# A class: PostgreSQL, two web processes behind a proxy, and two workers. See ../CLASS.md.
name: loopx-class

x-store: &store
  LOOPX_STORE: postgresql://loopx@db/loopx
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}

x-loopx: &loopx
  build:
    context: ../../..
    dockerfile: plugins/learning/deploy/Containerfile
  init: true
  restart: unless-stopped
  environment: *store
  networks: [back]
  volumes:
    - ./class/loopx.toml:/srv/class/loopx.toml:ro
    - ./class/learning-agents:/srv/class/learning-agents:ro
  configs:
    - source: address
      target: /home/loopx/.loopx-core/settings.toml
  depends_on:
    schema:
      condition: service_completed_successfully

services:
  db:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: loopx
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    networks: [back]
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      # By TCP, because the server that runs during the first set-up has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, loopx]
      interval: 5s
      retries: 12

  schema:
    <<: *loopx
    command: [loopx, db, bootstrap]
    restart: "no"
    depends_on:
      db:
        condition: service_healthy

  web:
    <<: *loopx
    command: [loopx, learn, web, --host, 0.0.0.0, --port, "8643"]
    networks: [back, front]
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8643/healthz"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *loopx
    command: [loopx, learn, work]
    environment:
      <<: *store
      DEEPSEEK_API_KEY: ${DEEPSEEK_API_KEY:-}
      DEEPSEEK_BASE_URL: ${DEEPSEEK_BASE_URL:-}
      DEEPSEEK_MODEL: ${DEEPSEEK_MODEL:-}
    # Each cell runs in bubblewrap, which needs namespaces and a /proc of its own.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    cap_drop: [ALL]
    stop_grace_period: 30s
    deploy:
      replicas: 2
      resources:
        limits:
          memory: 6g
          pids: 4096
    healthcheck:
      test: [CMD, loopx, learn, alive]
      interval: 30s
      timeout: 20s
      start_period: 30s

  proxy:
    image: docker.io/library/caddy:2
    restart: unless-stopped
    environment:
      LEARN_URL: ${LEARN_URL:?Set it in .env}
    networks: [front]
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8080/healthz"]
      interval: 10s
      timeout: 5s
    depends_on:
      web:
        condition: service_healthy

  # The owner's workspace, on this machine's loopback alone. Its log has the link to sign in.
  owner:
    <<: *loopx
    profiles: [owner]
    command: [loopx, serve, --no-open, --host, 0.0.0.0, --port, "8642"]
    ports: ["127.0.0.1:8642:8642"]

configs:
  address:
    content: |
      [learning]
      url = "${LEARN_URL:?Set it in .env}"

networks:
  front:
  back:

volumes:
  data:
  certificates:
