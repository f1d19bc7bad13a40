# yaml-language-server: $schema=../../schemas/worker-config.json
# A worker in a cluster, with every way to reach others. See docs/reference/configuration.md.
version: 1
clusters:
  hub:
    inCluster: true
  prod:
    labels: { env: prod }
    kubeconfigSecret: { cluster: hub, namespace: fleet, name: prod-kubeconfig }
    variables: { CLUSTER_TOPOLOGY: true }
    # Only this cluster sees PROD_AWS_B64ENCODED_CREDENTIALS, under the name without the prefix.
    environment: { prefix: PROD_ }
    secretVariables: [AWS_B64ENCODED_CREDENTIALS]
  factory:
    labels: { env: prod }
    # Behind a firewall, with a worker of its own: pawl worker --task-queue pawl-factory
    taskQueue: pawl-factory
notifications: { urlFromEnv: SLACK_WEBHOOK, remindEvery: 4h }
retention: { runs: 10 }
