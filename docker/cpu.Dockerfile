# From the root of the checkout: docker build -f docker/cpu.Dockerfile -t leadsum:cpu .
# Ray needs the same Python on every node, so both images start from this one.
FROM python:3.11.13-slim-bookworm

# `ray up` needs ssh and rsync, and KubeRay's probes need wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.13.15

# `ray up` mounts the cluster's token with the SSH user as its owner, so the two need the same id.
ARG UID=1000
RUN useradd --create-home --uid "$UID" ray && install --directory --owner=ray --group=ray /home/ray/.ray

ENV UV_SYSTEM_PYTHON=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_TORCH_BACKEND=cpu
WORKDIR /opt/leadsum

# Libraries first, so that a change of code rebuilds only the last layer.
COPY pyproject.toml docker/constraints.txt ./
RUN uv pip install --requirements pyproject.toml --extra login --extra postgres --constraints constraints.txt
COPY . .
RUN uv pip install --no-deps .

# `ray up` reads HOME from the image, to know where the token goes.
ENV HOME=/home/ray
USER ray
WORKDIR /home/ray
CMD ["leadsum", "--help"]
