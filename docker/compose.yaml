# A whole cluster on one machine: a Ray head, workers, MLflow on PostgreSQL, and S3.
#
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32) S3_PASSWORD=$(openssl rand -hex 16) \
#       POSTGRES_PASSWORD=$(openssl rand -hex 16) MLFLOW_PASSWORD=$(openssl rand -hex 16) \
#       MLFLOW_SECRET_KEY=$(openssl rand -hex 32)    # keep these: PostgreSQL and MLflow remember their passwords
#   docker compose -f docker/compose.yaml up --build --detach --wait
#   ray job submit --address http://localhost:8265 --runtime-env cluster/runtime-env.yaml -- \
#       python -m leadsum run demo --out s3://studies/demo
#
# Ray's dashboard is at localhost:8265, MLflow at localhost:5000 (log in as admin), and S3 at localhost:8333.
name: leadsum

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: leadsum
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?choose a password for S3}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-leadsum: &leadsum
  build: {context: .., dockerfile: docker/cpu.Dockerfile}
  init: true

x-ray-node: &ray-node
  <<: *leadsum
  shm_size: 2gb
  stop_grace_period: 40s
  environment:
    <<: *s3-client
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_TRACKING_USERNAME: admin
    MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?choose a password for MLflow, of 12 characters or more}
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose a token for Ray}

services:
  head:
    <<: *ray-node
    command: ray start --head --block --port=6379 --num-cpus=1 --dashboard-host=0.0.0.0 --disable-usage-stats
    ports: ["127.0.0.1:8265:8265"]
    healthcheck: {test: [CMD, ray, health-check], interval: 10s, start_period: 60s}
    depends_on:
      bucket: {condition: service_completed_successfully}
      mlflow: {condition: service_healthy}

  worker:
    <<: *ray-node
    command: ray start --block --address=head:6379 --num-cpus=2
    scale: 2
    restart: unless-stopped
    depends_on:
      head: {condition: service_healthy}

  mlflow:
    <<: *leadsum
    command: >-
      mlflow server --host=0.0.0.0 --port=5000 --workers=1 --artifacts-destination=s3://studies/mlflow
      --app-name=basic-auth --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      <<: *s3-client
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow:${POSTGRES_PASSWORD:?}@postgres/mlflow
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?choose a key for MLflow to sign with}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/ray"]    # its users, in basic_auth.db
    healthcheck: {test: "wget -qO- http://127.0.0.1:5000/health", interval: 5s, start_period: 90s}
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18.6
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck: {test: "pg_isready -h 127.0.0.1 -U mlflow", interval: 5s, start_period: 30s}

  s3:
    image: chrislusf/seaweedfs:4.18
    # Its filer and volumes ask for no password, so they stay on the container's own loopback.
    command: >-
      server -dir=/data -s3 -s3.port=8333 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=0.0.0.0
      -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck: {test: "wget -qO- http://127.0.0.1:8333/healthz", interval: 5s, start_period: 30s}

  bucket:
    <<: *leadsum
    # SeaweedFS creates a bucket with its first object, so this can be repeated.
    command: [python, -c, "import boto3; boto3.client('s3').put_object(Bucket='studies', Key='.keep')"]
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

volumes:
  mlflow:
  postgres:
  s3:
