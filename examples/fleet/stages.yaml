# yaml-language-server: $schema=../../schemas/upgradeFleet.json
# Kubernetes as far as the installed Cluster API supports it, then the providers, then the next minor.
name: spring
soak: 1h
stages:
  - name: kubernetes-v1.33
    upgrade: { type: upgradeWorkloadCluster, version: v1.33 }
    waves:
      - workloadLabels: { env: staging }
      - { workloadLabels: {}, concurrency: 5 }
  - name: providers
    upgrade: { type: upgradeProviders, contract: v1beta2 }
    requireApproval: true
    waves:
      - labels: { env: staging }
      - labels: {}
  - name: kubernetes-v1.34
    upgrade: { type: upgradeWorkloadCluster, version: v1.34 }
    waves:
      - workloadLabels: { env: staging }
      - { workloadLabels: {}, concurrency: 5 }
