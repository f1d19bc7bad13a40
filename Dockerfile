# Debian, because the Temporal SDK's native core is built for glibc only.
FROM node:20-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json LICENSE ./
COPY scripts/build.ts scripts/bundle-workflows.ts scripts/
COPY src src/
COPY web web/
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund
RUN mkdir bin && chmod +x dist/cli/main.js && ln -s ../dist/cli/main.js bin/pawl && rm -r src scripts web

FROM node:20-bookworm-slim
# The native core checks Temporal's certificate against the system's authorities, and the slim image has none.
# git and ssh are for clusters whose changes are made in a repository.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
  && rm -r /var/lib/apt/lists
COPY --from=build /app /app
ENV PATH=/app/bin:$PATH NODE_ENV=production PAWL_CACHE=/tmp/pawl PAWL_LISTEN=0.0.0.0:9464
# By number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 9464
ENTRYPOINT ["pawl"]
CMD ["worker"]
