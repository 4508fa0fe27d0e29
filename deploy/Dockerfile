# Untried: no Docker engine has built this file. From the repository's root:
#   docker build -f deploy/Dockerfile -t orchestrator .
FROM python:3.11-slim
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[cluster,otel]' \
    && rm -r /src \
    && useradd --create-home orchestrator \
    && install -d -o orchestrator /project/reports \
    && install -d -o orchestrator -m 700 /signing
USER orchestrator
WORKDIR /project
ENTRYPOINT ["orchestrator"]
CMD ["serve", "--host", "0.0.0.0"]
