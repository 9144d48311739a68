# From the repository's root: docker build --file service/Dockerfile --tag driftgate .
FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 990 --user-group --create-home --home-dir /var/lib/driftgate driftgate

# The CPU build of torch. For CUDA, pass --build-arg TORCH_INDEX= with one of PyTorch's CUDA indexes,
# and set DRIFTGATE_DEVICE=cuda.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt /source/
RUN pip install --no-cache-dir --constraint /source/constraints.txt --no-deps --index-url "$TORCH_INDEX" torch

COPY pyproject.toml README.md /source/
COPY migrations /source/migrations
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres,binaries]'

USER driftgate
ENV DRIFTGATE_HOME=/var/lib/driftgate
VOLUME /var/lib/driftgate
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
# `init` changes nothing in a home that exists.
CMD ["sh", "-c", "driftgate init && exec driftgate serve --host 0.0.0.0"]
