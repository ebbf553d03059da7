# Not run by the project's tests, which have no container engine; they do install the same package.
# From the repository's root: docker build -f deploy/container/Dockerfile -t redferry .
FROM debian:12-slim AS build
COPY deploy/install-packages /usr/local/bin/
RUN install-packages
COPY . /source
RUN cmake -S /source -B /build -G Ninja && cmake --build /build --target package

FROM debian:12-slim
COPY --from=build /build/redferry_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/redferry_*.deb \
    && rm -rf /tmp/redferry_*.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/redferry redferry
USER 10001
WORKDIR /etc/redferry
# The command is redferry-export or redferry-import; both read ./redferry.conf by default.
CMD ["redferry-export", "run"]
