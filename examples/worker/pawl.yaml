# yaml-language-server: $schema=../../schemas/worker-config.json
# The clusters of ../fleet, as contexts of one kubeconfig beside this file. See docs/reference/configuration.md.
version: 1
clusters:
  staging:
    labels: { env: staging }
    kubeconfig: kubeconfig
    context: staging
  prod:
    labels: { env: prod, region: eu }
    kubeconfig: kubeconfig
    context: prod
  prod-us:
    labels: { env: prod, region: us }
    kubeconfig: kubeconfig
    context: prod-us
