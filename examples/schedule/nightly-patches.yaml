# yaml-language-server: $schema=../../schemas/upgradeProviders.json
# pawl schedule create nightly --cron "0 22 * * mon-thu" --time-zone Europe/Berlin \
#   --type upgradeProviders -f nightly-patches.yaml
cluster: prod
contract: current
policy: { upTo: patch, certManager: patch, minAge: 7d }
onFailure: rollback
window:
  timeZone: Europe/Berlin
  open:
    - { days: [mon, tue, wed, thu], start: "22:00", end: "04:00" }
  blackouts:
    - { from: 2027-12-20, to: 2028-01-02 }
