# `docker compose up` serves on an NVIDIA GPU, and `docker compose up cpu` without one.
x-locked: &locked
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gpu: &gpu
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

x-serving: &serving
  <<: *locked
  tmpfs: [/tmp]
  ports: ["${COINSEG_BIND:-127.0.0.1}:${COINSEG_PORT:-8000}:8000"]
  environment: [COINSEG_MODEL, COINSEG_API_KEY, COINSEG_CORS_ORIGINS, COINSEG_WORKERS, COINSEG_MEMORY_MB]
  volumes: ["./runs:/runs:ro"]
  restart: unless-stopped
  stop_grace_period: 70s

x-training: &training
  <<: *locked
  build: { context: ., target: train }
  user: "${COINSEG_USER:-1000:1000}"
  # /tmp is a volume on disk, since training parks its photos there to keep them out of memory.
  volumes: ["${COINSEG_DATA:-./data}:/data:ro", "./runs:/runs", /tmp]

services:
  gpu:
    <<: [*serving, *gpu]
    build: { context: ., target: gpu }

  cpu:
    <<: *serving
    build: { context: ., target: cpu }
    profiles: [cpu]

  train:
    <<: [*training, *gpu]
    profiles: [train]

  train-cpu:
    <<: *training
    profiles: [train-cpu]
