# One image for the head and the workers. Build it from the repository's root:
#   docker build -f experiments/cluster/Dockerfile -t REGISTRY/subspace-sweep:0.2.0 .
FROM python:3.11-slim

# KubeRay's health probes may call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /source/
COPY sweep /source/sweep
# rayjob.yaml names this version of Ray too.
RUN pip install --no-cache-dir /source "ray[default]==2.61.0"

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
