# From the root of the checkout: docker build -f docker/cuda.Dockerfile -t leadsum:cuda .
# PyTorch's wheels bring CUDA, cuDNN and NCCL; the host gives the driver (580 or later).
# Ray needs the same Python on every node, so both images start from this one.
FROM python:3.11.13-slim-bookworm

# Triton needs a C compiler, `ray up` needs ssh and rsync, and KubeRay's probes need wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.13.15

# `ray up` mounts the cluster's token with the SSH user as its owner, so the two need the same id.
ARG UID=1000
RUN useradd --create-home --uid "$UID" ray && install --directory --owner=ray --group=ray /home/ray/.ray

ENV UV_SYSTEM_PYTHON=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_TORCH_BACKEND=cu130
WORKDIR /opt/leadsum

# Libraries first, so that a change of code rebuilds only the last layer.
COPY pyproject.toml docker/constraints.txt ./
RUN uv pip install --requirements pyproject.toml --extra postgres --constraints constraints.txt
COPY . .
RUN uv pip install --no-deps .

ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
# `ray up` reads HOME from the image, to know where the token goes.
ENV HOME=/home/ray
USER ray
WORKDIR /home/ray
CMD ["leadsum", "--help"]
