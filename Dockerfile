# The same image that scripts/image makes without Docker: one static binary, and the certificates it trusts.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    scripts/image tranche /image.tar \
    && mkdir /files \
    && tar -xOf /image.tar layer.tar | tar -xp -C /files

FROM scratch
COPY --from=build /files /
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tranche"]
