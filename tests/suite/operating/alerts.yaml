# For `promtool test rules`. In each case the job `bad` is just past the threshold, and `good` just short of it.
rule_files: [../../../charts/tranche/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tranche_leader', values: 1x70}
      - {series: 'tranche_repository_up', values: 1x70}
      - {series: 'tranche_runs{batch_job="bad", phase="Failed"}', values: 1x70}
      - {series: 'tranche_runs{batch_job="good", phase="Failed"}', values: 0x70}
      - {series: 'tranche_runs{batch_job="good", phase="Running"}', values: 1x70}
      - {series: 'tranche_sla_used_ratio{batch_job="bad"}', values: 0.8x70}
      - {series: 'tranche_sla_used_ratio{batch_job="good"}', values: 0.79x70}
      - {series: 'tranche_last_run_items{batch_job="bad", kind="skipped"}', values: 10x70}
      - {series: 'tranche_last_run_items{batch_job="good", kind="skipped"}', values: 9x70}
      - {series: 'tranche_last_run_items{batch_job="good", kind="read"}', values: 500x70}
      - {series: 'tranche_last_success_read_items{batch_job="bad"}', values: 79x70}
      - {series: 'tranche_usual_read_items{batch_job="bad"}', values: 100x70}
      - {series: 'tranche_last_success_read_items{batch_job="good"}', values: 119x70}
      - {series: 'tranche_usual_read_items{batch_job="good"}', values: 100x70}
      - {series: 'tranche_last_success_read_items{batch_job="no-records"}', values: 0x70}
      - {series: 'tranche_usual_read_items{batch_job="no-records"}', values: 0x70}
      # It is 3,900 seconds into 1970.
      - {series: 'tranche_slot_dropped_timestamp_seconds{batch_job="bad"}', values: 301x70}
      - {series: 'tranche_slot_dropped_timestamp_seconds{batch_job="good"}', values: 300x70}
      - {series: 'tranche_next_slot_timestamp_seconds{batch_job="overdue"}', values: 3599x70}
      - {series: 'tranche_next_slot_timestamp_seconds{batch_job="good"}', values: 3600x70}
      - {series: 'tranche_outbox_oldest_seconds{channel="bad", state="pending"}', values: 901x70}
      - {series: 'tranche_outbox_oldest_seconds{channel="good", state="pending"}', values: 900x70}
      - {series: 'tranche_outbox_events{channel="given-up", state="dead"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, batch_job, channel) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="TrancheRunFailed", batch_job="bad"}', value: 1}
          - {labels: '{alertname="TrancheSlaAtRisk", batch_job="bad"}', value: 1}
          - {labels: '{alertname="TrancheItemsSkipped", batch_job="bad"}', value: 1}
          - {labels: '{alertname="TrancheVolumeUnusual", batch_job="bad"}', value: 1}
          - {labels: '{alertname="TrancheSlotMissed", batch_job="bad"}', value: 1}
          - {labels: '{alertname="TrancheSlotMissed", batch_job="overdue"}', value: 1}
          - {labels: '{alertname="TrancheNotificationsStuck", channel="bad"}', value: 1}
          - {labels: '{alertname="TrancheNotificationsStuck", channel="given-up"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'tranche_leader', values: 0x10}
      - {series: 'tranche_repository_up', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TrancheOperatorDown"}', value: 1}
          - {labels: '{alertname="TrancheRepositoryDown"}', value: 1}
