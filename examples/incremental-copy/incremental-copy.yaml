# Each run copies the events that have come since the last completed run. Data: incremental-copy.sql.
# The upper mark is fixed first, so rows that arrive during the copy, or before a restart, are left to the next run.
# Ids must become visible in order: where writers overlap, take the mark from rows that are a few minutes old.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: incremental-copy
spec:
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: mark
      sql:
        connection: shop
        export: true
        statements:
          - SELECT coalesce(max(event_id), 0) AS high_water FROM events
    - name: nothing-new
      when: ":context.high_water = coalesce(:previous.context.high_water, 0)"
      end: {exitCode: NOOP}
    - name: copy
      chunk:
        reader:
          sql:
            connection: shop
            query: |
              SELECT event_id, payload FROM events
              WHERE event_id > coalesce(:previous.context.high_water, 0) AND event_id <= :context.high_water
            key: [event_id]
        writers:
          - table: {connection: shop, name: event_archive}
