FROM python:3.13-slim AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip wheel --no-deps --wheel-dir wheel .

FROM python:3.13-slim
WORKDIR /opt/earwise
COPY --from=wheel /source/wheel/*.whl ./
RUN pip install --no-cache-dir --only-binary=:all: "$(echo earwise-*.whl)[serve]"
RUN useradd --uid 1000 earwise && install --directory --owner earwise /data

# The recogniser is downloaded at the first start, and kept in the volume.
ENV HF_HOME=/data/cache/huggingface EARWISE_CACHE=/data/cache/earwise
USER earwise
WORKDIR /data
VOLUME /data
EXPOSE 8000 10300
ENTRYPOINT ["earwise"]
CMD ["--help"]
