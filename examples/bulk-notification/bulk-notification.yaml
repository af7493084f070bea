# Sends a message to each subscriber through an API, 200 a second, and records who got one. Data: bulk-notification.sql.
# A crash repeats a few calls, each under its old Idempotency-Key. Addresses that the API refuses become dead letters.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: bulk-notification
spec:
  parameters:
    - {name: campaign, value: spring-sale}
    - {name: api, value: "https://mail.example.com/v1", identifying: false}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: notify
      chunk:
        delivery: atLeastOnce
        concurrency: 50
        reader:
          sql:
            connection: shop
            query: SELECT subscriber_id, name, email FROM subscribers WHERE opted_in = 1
            key: [subscriber_id]
        writers:
          - http:
              url: ${api}/messages
              headers:
                - name: Authorization
                  valueFrom:
                    secretKeyRef: {name: mail-api, key: authorization}
              body:
                to: ${email}
                text: Hello ${name}, our sale starts today.
              idempotencyKey: ${campaign}-${subscriber_id}
              rateLimit: 200
          - sql:
              connection: shop
              statement: INSERT INTO notified VALUES (:campaign, :subscriber_id)
        skip: {limit: 500, errors: [rejected], redact: [email]}
