# Example rules for Prometheus's rule_files. Every worker reports the same runs, hence the max.
groups:
  - name: pawl
    rules:
      - alert: PawlControllersDown
        expr: max by (cluster) (pawl_controllers_down) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: An upgrade has had the controllers of {{ $labels.cluster }} down for 10 minutes.
          description: Nothing scales or heals meanwhile. See `pawl status --cluster {{ $labels.cluster }}`.
      - alert: PawlRunBlocked
        expr: max by (cluster) (pawl_runs_blocked) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A run on {{ $labels.cluster }} waits for an operator.
          description: See `pawl status --cluster {{ $labels.cluster }}`, then resume, abort or roll back.
      - alert: PawlFleetHalted
        expr: max by (fleet, run) (pawl_fleet_halted) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.fleet }} has halted."
          description: See `pawl fleet status {{ $labels.run }}`.
      # A run with nothing to do counts as a success. Set the age above your schedules' longest gap.
      - alert: PawlNoRecentSuccess
        expr: >-
          time() - max by (schedule) (pawl_schedule_last_success_timestamp_seconds) > 8 * 86400
          unless max by (schedule) (pawl_schedule_paused) == 1
        labels: { severity: warning }
        annotations:
          summary: No run of the schedule {{ $labels.schedule }} has succeeded in 8 days.
          description: See `pawl schedule list` and `pawl list`.
      - alert: PawlClusterUnreachable
        expr: max by (cluster) (pawl_cluster_up) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No worker can read {{ $labels.cluster }}.
      # Without a worker, none of the alerts above can fire.
      - alert: PawlNoWorker
        expr: absent(pawl_cluster_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No pawl worker is being scraped. Open runs stand still.
      - alert: PawlNotificationsFailing
        expr: sum(increase(pawl_notifications_total{result="failed"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: The webhook does not take pawl's notifications. The worker's log says why.
