# yaml-language-server: $schema=../../schemas/upgradeFleet.json
# pawl fleet upgrade -f providers-first.yaml
name: providers-first
waves:
  - name: providers
    labels: {}
    upgrade: { type: upgradeProviders, contract: current }
  - name: staging
    workloadLabels: { env: staging }
    soak: 1h
  - name: rest
    workloadLabels: {}
    requireApproval: true
upgrade:
  type: upgradeWorkloadCluster
  version: v1.34
