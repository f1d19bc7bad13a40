# yaml-language-server: $schema=../../schemas/upgradeFleet.json
# pawl schedule create kubernetes-patches -f kubernetes-patches.yaml --cron "0 9 * * tue" --time-zone Europe/Berlin
name: kubernetes-patches
waves:
  - name: staging
    workloadLabels: { env: staging }
    soak: 36h
    window:
      open: [{ days: [tue], start: "09:00", end: "16:00" }]
  - name: production
    workloadLabels: { env: prod }
    concurrency: 3
    window:
      open: [{ days: [thu], start: "09:00", end: "16:00" }]
failureBudget: 1
upgrade:
  type: upgradeWorkloadCluster
  version: latest-patch
  window: { timeZone: Europe/Berlin }
