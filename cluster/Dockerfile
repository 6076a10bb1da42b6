# One image for the scheduler, the workers, the driver and the service.
# From the top of a clone:
#   docker build --file cluster/Dockerfile --tag geopac .
FROM python:3.11-slim

COPY pyproject.toml README.md /source/
COPY geopac_dist /source/geopac_dist
COPY workflows /source/workflows
COPY cluster/tls.yaml /etc/dask/tls.yaml
RUN pip install --no-cache-dir "/source[cluster,service]" \
    && useradd --create-home --uid 1000 geopac \
    && install --directory --mode 1777 /var/cache/numba

# Compiled code suits one kind of processor, so each container compiles the search on first use.
ENV NUMBA_CACHE_DIR=/var/cache/numba
USER 1000
WORKDIR /home/geopac
CMD ["geopac", "--help"]
