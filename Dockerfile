# Two images from one wheel: `--target service`, which is the default, and `--target runner`.

FROM python:3.12-slim AS wheel
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheels .

FROM python:3.12-slim AS runner
# git checks out the code under test. Triton and torch.compile build their launchers with the C++ compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates g++ git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 stridewatch
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-cache-dir "$(echo /wheels/*.whl)[runner]"
USER 10001
WORKDIR /home/stridewatch
ENTRYPOINT ["stridewatch"]
CMD ["runner", "--help"]

FROM python:3.12-slim AS service
RUN useradd --create-home --uid 10001 stridewatch
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-cache-dir "$(echo /wheels/*.whl)[service]"
USER 10001
WORKDIR /home/stridewatch
EXPOSE 8470
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8470/readyz', timeout=5)"]
ENTRYPOINT ["stridewatch"]
CMD ["serve", "--host", "0.0.0.0"]
