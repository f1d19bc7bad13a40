# yaml-language-server: $schema=../schemas/worker-config.json
version: 1
clusters:
  management:
    inCluster: true
    # MANAGEMENT_X in the Secret pawl-secrets gives this cluster's manifests the variable X.
    environment: { prefix: MANAGEMENT_ }
