FROM python:3.12-slim

ENV PYTHONUNBUFFERED=1 \
    HF_HOME=/opt/models \
    NUMBA_CACHE_DIR=/data/cache/kernels \
    CASEGRAPH_HOME=/data

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home casegraph \
    && install -d -o casegraph -g casegraph /data /cold /opt/models

WORKDIR /opt/casegraph
COPY pyproject.toml README.md ./
COPY src src
RUN pip install --no-cache-dir ".[all]"

USER 10001:10001
WORKDIR /data
# Embedding one text downloads the model at each precision, so that no container has to.
RUN python -c "from casegraph.embedding.embedders import BUILT_IN; [each.embed(['ready']) for each in BUILT_IN.values()]"

EXPOSE 8377
HEALTHCHECK --interval=10s --timeout=6s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8377/readyz', timeout=5)"]
ENTRYPOINT ["casegraph"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8377"]
