# A server and its nightly update. Both use events.csv, items.csv and shop.safetensors in the
# directory that CINECODER_DATA names. docs/shop.md explains the steps.
name: cinecoder

x-container: &container
  build: .
  user: ${CINECODER_USER:?set it to the uid:gid that owns the data directory}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  server:
    <<: *container
    command: serve shop.safetensors --items items.csv --history events.csv --host 0.0.0.0
    environment:
      CINECODER_TOKEN: ${CINECODER_TOKEN:?set it to a long random string}
    ports: ["127.0.0.1:8000:8000"]
    # A directory is mounted, since a mounted file would not follow a rename.
    volumes: ["${CINECODER_DATA:?set it to the data directory}:/data:ro"]
    stop_grace_period: 15s
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/8000 &&
          printf 'GET /health HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3 &&
          grep --quiet '"status":"ok"' <&3
      start_period: 1m

  update:
    <<: *container
    network_mode: none
    volumes: ["${CINECODER_DATA:?set it to the data directory}:/data"]
    entrypoint: [sh, -c]
    # Runs at 03:00 UTC. An update that fails or is rejected replaces neither model.
    command:
      - |
        while sleep $$((86400 - ($$(date +%s) - 3 * 3600) % 86400)); do
          cinecoder train events.csv --items items.csv --from shop.safetensors --out next.safetensors &&
            cp -p shop.safetensors previous.safetensors &&
            mv next.safetensors shop.safetensors
        done
