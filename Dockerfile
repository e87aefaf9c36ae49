# The operator's image. `docker build .` compiles it from source.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

# Where base images can't be pulled: `docker build -f Dockerfile --target prebuilt DIR`, where DIR holds
# bobbin and bobbin-shuffle in usr/local/bin, the libraries that they load and etc/ssl/certs/ca-certificates.crt.
# It comes first because Docker's classic builder runs every stage before the target.
FROM scratch AS prebuilt
COPY . /
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/bobbin"]

FROM ${BUILD_IMAGE} AS build
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --profile "${PROFILE}" --root /out && rm -rf target

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="bobbin" org.opencontainers.image.licenses="Apache-2.0"
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists
COPY --from=build /out/bin/ /usr/local/bin/
COPY LICENSE /usr/share/doc/bobbin/LICENSE
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/bobbin"]
