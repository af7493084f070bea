# Each takes the maximum over the operator's pods, so that a change of leader does not make it a new alert.
groups:
  - name: tranche-jobs
    rules:
      - alert: TrancheRunFailed
        expr: max by (namespace, batch_job) (tranche_runs{phase="Failed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "A run of {{ $labels.namespace }}/{{ $labels.batch_job }} has failed."
          description: "See why with: tranche status -n {{ $labels.namespace }} {{ $labels.batch_job }}"
      - alert: TrancheSlaAtRisk
        expr: max by (namespace, batch_job) (tranche_sla_used_ratio) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.batch_job }} has used {{ $value | humanizePercentage }} of its SLA."
      - alert: TrancheItemsSkipped
        expr: max by (namespace, batch_job) (tranche_last_run_items{kind="skipped"}) >= 10
        labels: {severity: warning}
        annotations:
          summary: "The newest run of {{ $labels.namespace }}/{{ $labels.batch_job }} skipped {{ $value }} records."
          description: "List them with: tranche dead-letters -n {{ $labels.namespace }} {{ $labels.batch_job }}"
      - alert: TrancheVolumeUnusual
        expr: max by (namespace, batch_job) (abs(tranche_last_success_read_items / (tranche_usual_read_items > 0) - 1)) > 0.2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.batch_job }} read {{ $value | humanizePercentage }} more or less than usual."
      - alert: TrancheSlotMissed
        expr: |
          time() - max by (namespace, batch_job) (tranche_slot_dropped_timestamp_seconds) < 3600
          or time() - max by (namespace, batch_job) (tranche_next_slot_timestamp_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: "A slot of {{ $labels.namespace }}/{{ $labels.batch_job }} was dropped, or is overdue."
  - name: tranche-operator
    rules:
      - alert: TrancheOperatorDown
        expr: absent(tranche_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No Tranche operator is leading, so no run or slot starts."
      - alert: TrancheRepositoryDown
        expr: max(tranche_repository_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The Tranche operator cannot reach its repository."
      - alert: TrancheNotificationsStuck
        expr: |
          max by (channel) (tranche_outbox_oldest_seconds{state="pending"}) > 900
          or max by (channel) (tranche_outbox_events{state="dead"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Notifications to {{ $labels.channel }} are not arriving."
