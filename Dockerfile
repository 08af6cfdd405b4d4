# The command and its server, for the CPU alone.
FROM rust:1.100-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo rustc --locked --release --no-default-features --features cli --bin cinecoder -- -C strip=symbols \
    && cp target/release/cinecoder /cinecoder

# The nightly update in compose.yaml needs a shell, so the base is not distroless.
FROM debian:trixie-slim
LABEL org.opencontainers.image.title="cinecoder" \
      org.opencontainers.image.description="A fast autoencoder recommender" \
      org.opencontainers.image.licenses="MIT AND LicenseRef-MovieLens"
COPY --from=build /cinecoder /usr/local/bin/cinecoder
COPY LICENSE /usr/share/doc/cinecoder/LICENSE
COPY crate/data/README.txt /usr/share/doc/cinecoder/LICENSE-MovieLens.txt
RUN install --directory --owner 10001 --group 10001 /data
ENV HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["cinecoder"]
CMD ["--help"]
