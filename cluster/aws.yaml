# A CPU head and GPU workers that come and go with demand. Edit the lines marked EDIT.
#
#   ray up cluster/aws.yaml
#   ray dashboard cluster/aws.yaml    # an SSH tunnel to localhost:8265; leave it running
#   ray job submit --address http://localhost:8265 --runtime-env cluster/runtime-env.yaml -- \
#       python -m leadsum run thesis --data s3://BUCKET/data --out s3://BUCKET/studies/thesis
#   ray down cluster/aws.yaml
#
# Create the roles leadsum-head and leadsum-worker first, each in an instance profile of the same name, as
# docs/launcher.md shows. The security group that Ray creates admits only SSH from outside.
cluster_name: leadsum
auth_mode: token
max_workers: 4
upscaling_speed: 4  # from no workers, all four may start at once
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2  # EDIT
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: leadsum
  # EDIT: built from docker/. The workers' is `image`, without which Ray's autoscaler starts none.
  image: 123456789012.dkr.ecr.us-west-2.amazonaws.com/leadsum:cuda
  head_image: 123456789012.dkr.ecr.us-west-2.amazonaws.com/leadsum:cpu

initialization_commands:
  # Ray gives a container the GPUs only if Docker lists NVIDIA's runtime, which installing the toolkit does not do.
  - >-
    ! nvidia-smi >/dev/null 2>&1
    || docker info -f '{{.Runtimes}}' | grep -q nvidia-container-runtime
    || { sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker; }
  # Each machine pulls its image itself, as the SSH user, with its own role. Remove this for a public registry.
  - >-  # EDIT
    aws ecr get-login-password --region us-west-2
    | docker login --username AWS --password-stdin 123456789012.dkr.ecr.us-west-2.amazonaws.com

head_node_type: head
available_node_types:
  # On demand, because Ray runs each job's driver here.
  head:
    resources: {}
    node_config:
      InstanceType: m6i.2xlarge
      # EDIT: an Ubuntu image with Docker, the NVIDIA container toolkit and a driver for CUDA 13,
      # such as the Deep Learning Base AMI. Ray's default image is too old.
      ImageId: &image ami-00000000000000000
      IamInstanceProfile: {Name: leadsum-head}
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}  # what the autoscaler expects of a machine that it has yet to start
    node_config:
      InstanceType: g6.2xlarge
      ImageId: *image
      IamInstanceProfile: {Name: leadsum-worker}
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}  # remove for on-demand workers

# The images hold everything. Left unset, these would install a nightly Ray.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
