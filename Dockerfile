# tests/packaging/test_image.py runs these steps with no engine, and knows COPY, RUN and WORKDIR.
# The base needs `python`, 3.11 with venv, and libstdc++.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE} AS build
WORKDIR /src
COPY requirements.lock ./
RUN python -m venv /opt/podplacer \
    && /opt/podplacer/bin/pip install --no-cache-dir --require-hashes --only-binary=:all: -r requirements.lock
COPY pyproject.toml setup.cfg README.md ./
COPY manifests/install.yaml manifests/vendor-crds.yaml manifests/
COPY webhook webhook/
RUN /opt/podplacer/bin/pip wheel --no-cache-dir --no-deps --wheel-dir=dist . \
    && /opt/podplacer/bin/pip install --no-cache-dir --no-deps --no-index dist/podplacer-*.whl \
    && /opt/podplacer/bin/pip check \
    && /opt/podplacer/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/podplacer /opt/podplacer
# With an arena for each thread, the controller's peak memory is a tenth higher.
ENV MALLOC_ARENA_MAX=1 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["/opt/podplacer/bin/podplacer"]
CMD ["--help"]
