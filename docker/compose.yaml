# keyhole in front of MinIO, with a sample index, Prometheus and Grafana, to try on one machine:
#   docker compose -f docker/compose.yaml up --build
# Nothing asks for a password, so every port is published on loopback only.
name: keyhole

x-keyhole: &keyhole
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-origin: &origin
  KEYHOLE_ORIGIN: http://minio:9000
  AWS_ACCESS_KEY_ID: &user keyhole
  AWS_SECRET_ACCESS_KEY: &password keyhole-example

services:
  minio:
    image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-04-22T22-12-26Z}
    # A folder that is there when MinIO starts becomes a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/lake && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: *user
      MINIO_ROOT_PASSWORD: *password
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

  sample:
    <<: *keyhole
    command:
      - sample
      - s3://lake/trips/.hoodie/metadata/record_index/sample.hfile
      - --count=200000
      - --block-size=64KiB
      - --origin=http://minio:9000
    environment: *origin
    tmpfs: [/tmp]
    healthcheck:
      disable: true
    depends_on:
      minio:
        condition: service_healthy

  keyhole:
    <<: *keyhole
    environment:
      <<: *origin
      KEYHOLE_ALLOW_ANONYMOUS: "true"
      KEYHOLE_ADMIN_LISTEN: 0.0.0.0:7431
      KEYHOLE_LEDGER: "-"
      KEYHOLE_CACHE_DIR: /var/cache/keyhole
      KEYHOLE_CACHE_DIR_SIZE: 1GiB
    volumes: ["cache:/var/cache/keyhole"]
    ports: ["127.0.0.1:7430:7430", "127.0.0.1:7431:7431"]
    stop_grace_period: 30s
    depends_on:
      sample:
        condition: service_completed_successfully

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus.yml:/etc/prometheus/prometheus.yml:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/keyhole.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/keyhole.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/keyhole.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/keyhole.json:ro

volumes:
  cache:
  minio:
