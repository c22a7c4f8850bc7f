# Machines of your own, reached over SSH. Edit the lines marked EDIT.
#
#   RAY_UP_enable_autoscaler_v2=0 ray up cluster/on-premises.yaml
#   ray dashboard cluster/on-premises.yaml    # an SSH tunnel to localhost:8265; leave it running
#   ray job submit --address http://localhost:8265 --runtime-env cluster/runtime-env.yaml -- \
#       python -m leadsum run thesis --data s3://BUCKET/data --out s3://BUCKET/studies/thesis
#
# With Ray's second autoscaler, the workers would get the head's image, which has no CUDA.
# Ray's nodes talk to each other on many ports: keep them on a private network.
cluster_name: leadsum
auth_mode: token

provider:
  type: local
  head_ip: 10.0.0.1  # EDIT
  worker_ips: [10.0.0.2, 10.0.0.3]  # EDIT

auth:
  ssh_user: ubuntu  # EDIT: with the id 1000 on every machine, or the UID that the images were built with
  ssh_private_key: ~/.ssh/leadsum  # EDIT: the head gets a copy, to start the workers

# Remove this section if leadsum is installed on every machine, with `ray` on the login shell's PATH.
docker:
  container_name: leadsum
  head_image: YOUR-REGISTRY/leadsum:cpu  # EDIT: built from docker/cpu.Dockerfile
  image: YOUR-REGISTRY/leadsum:cuda  # EDIT: the workers', built from docker/cuda.Dockerfile
  run_options:
    - --ulimit nofile=65536:65536
    # EDIT: a file on each machine with AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and
    # AWS_DEFAULT_REGION. With a shared file system instead of S3, mount that: --volume /shared:/shared
    - --env-file /etc/leadsum.env

head_start_ray_commands:
  - &token_is_readable >-
    test -r ~/.ray/auth_token
    || { echo "Cannot read the token. Build the images with --build-arg UID=<id of the SSH user>."; exit 1; }
  - >-
    test "$RAY_enable_autoscaler_v2" != 1
    || { echo "Set RAY_UP_enable_autoscaler_v2=0 for ray up."; exit 1; }
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - *token_is_readable
  # The host has NVIDIA's driver, but the container has no GPU. Docker is yours, so this does not restart it.
  - >-
    test ! -e /proc/driver/nvidia/version || test -e /dev/nvidiactl
    || { echo "Docker passes no GPU. On this machine, run: sudo nvidia-ctk runtime configure --runtime=docker,
    and restart Docker."; exit 1; }
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
