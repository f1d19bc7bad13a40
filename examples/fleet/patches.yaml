# yaml-language-server: $schema=../../schemas/upgradeFleet.json
# pawl fleet upgrade -f patches.yaml
name: patches
waves:
  - [staging]
  - labels: { env: prod }
    concurrency: 2
upgrade:
  type: upgradeProviders
  contract: current
  policy: { upTo: patch }
