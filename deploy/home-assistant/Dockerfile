# The Supervisor builds from this folder alone, so Earwise's wheel must be put here first.
FROM python:3.13-slim
ARG BUILD_ARCH BUILD_VERSION
LABEL io.hass.type=addon io.hass.arch=$BUILD_ARCH io.hass.version=$BUILD_VERSION

WORKDIR /opt/earwise
COPY earwise-*.whl start.py ./
RUN pip install --no-cache-dir --only-binary=:all: "$(echo earwise-*.whl)[serve]"

ENV HF_HOME=/data/cache/huggingface EARWISE_CACHE=/data/cache/earwise
CMD ["python", "/opt/earwise/start.py"]
