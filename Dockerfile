# ledgerun with the config that `init` writes. docs/operations.md shows how to put your own on top.
FROM node:26-bookworm AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /tmp
WORKDIR /app
RUN echo '{"private":true,"type":"module"}' > package.json \
  && mv /tmp/ledgerun-*.tgz ledgerun.tgz \
  && npm install ./ledgerun.tgz zod \
  && npx ledgerun init

FROM node:26-bookworm-slim
# Temporal's SDK checks TLS against the system's certificates.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /keys
COPY --from=build --chown=node:node /app /app
WORKDIR /app
USER node
ENV PATH=/app/node_modules/.bin:$PATH LEDGERUN_KEY_FILE=/keys/keys.json
# Without its keys the store cannot be read, so they must outlive the container.
VOLUME /keys
# Not through npx, which would keep SIGTERM from it.
ENTRYPOINT ["ledgerun"]
CMD ["worker"]
