# yaml-language-server: $schema=../../schemas/upgradeFleet.json
# pawl fleet upgrade -f contract.yaml
name: v1beta2
waves:
  - name: staging
    labels: { env: staging }
    soak: 1h
  - name: first-prod
    labels: { env: prod }
    limit: 1
    canary: true
    requireApproval: true
    soak: 30m
  - name: rest
    labels: {}
    concurrency: 5
failureBudget: 10%
upgrade:
  type: upgradeProviders
  contract: v1beta2
  onFailure: rollback
