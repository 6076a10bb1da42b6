# From the top of a clone:
#   cluster/make-certificate.sh cluster/tls
#   export COMPOSE_FILE=cluster/compose.yaml GEOPAC_USER="$(id -u):$(id -g)"
#   docker compose up --build --detach --scale worker=4
#   docker compose run --rm geopac run workflows/quickstart.toml --scheduler tls://scheduler:8786
# Or serve ./results at http://127.0.0.1:8000, with GEOPAC_TOKEN if it is set:
#   mkdir -p results && docker compose up --detach service && docker compose logs service
name: geopac

x-common: &common
  image: geopac
  user: ${GEOPAC_USER:?Set GEOPAC_USER to the uid and gid that own cluster/tls}
  init: true
  volumes: ["./tls:/tls:ro"]

services:
  scheduler:
    <<: *common
    build: { context: .., dockerfile: cluster/Dockerfile }
    command: [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *common
    command: [dask, worker, "tls://scheduler:8786", --nthreads, "1", --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    restart: unless-stopped

  geopac:
    <<: *common
    profiles: [driver]
    entrypoint: [geopac]
    working_dir: /work
    volumes: ["./tls:/tls:ro", "..:/work"]

  service:
    <<: *common
    profiles: [service]
    # Inside the container it takes every address. The port is published on loopback only.
    command: [geopac, serve, /results, --scheduler, "tls://scheduler:8786", --host, 0.0.0.0]
    environment: [GEOPAC_TOKEN]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./tls:/tls:ro", "../results:/results"]
    restart: unless-stopped
    stop_grace_period: 40s
