openapi: 3.1.0
info:
  title: Tranche worker protocol
  version: "1"
  description: |
    What a container says to the operator. See worker-protocol.md. Within a version, fields and messages are only
    added: ignore those that you do not know. Any request may be sent again.
servers:
  - url: "{url}"
    variables:
      url: {default: "https://tranche.tranche-system.svc", description: "TRANCHE_URL. Trust only TRANCHE_CA_FILE."}
security:
  - podToken: []
paths:
  /v1/claim:
    post:
      operationId: claim
      summary: Get this pod's attempt, with its partition's checkpoint
      responses:
        "200":
          description: The assignment, or null if the attempt is over or is another pod's.
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Assignment"}, {type: "null"}]
        "401": {$ref: "#/components/responses/Unauthorized"}
        "410": {$ref: "#/components/responses/Gone"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/attempts/{attempt}:
    post:
      operationId: report
      summary: Save a checkpoint and counts, export context, or end the attempt
      parameters:
        - {name: attempt, in: path, required: true, description: TRANCHE_ATTEMPT, schema: {type: integer, minimum: 1}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Report"}
            examples:
              heartbeat:
                value: heartbeat
              progress:
                value:
                  progress:
                    sequence: 1
                    checkpoint: {lastId: 41877}
                    counts: {read: 1000, written: 990, filtered: 10, commits: 1}
              exports:
                value:
                  exports: {total: {decimal: "1204.50"}}
              completed:
                value:
                  finished: {outcome: {completed: {exports: {file: {string: out.csv}}}}}
              failed:
                value:
                  finished: {outcome: {failed: {class: data, message: the file has no trailer}}}
      responses:
        "200":
          description: The report is stored.
          content:
            application/json:
              schema: {const: continue}
        "400": {$ref: "#/components/responses/Refused"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "410": {$ref: "#/components/responses/Gone"}
        "413": {$ref: "#/components/responses/Refused"}
        "415": {$ref: "#/components/responses/Refused"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
components:
  securitySchemes:
    podToken: {type: http, scheme: bearer, description: The content of TRANCHE_TOKEN_FILE.}
  responses:
    Refused:
      description: The request is malformed or too large, and would be refused again.
      content: {text/plain: {schema: {type: string}}}
    Unauthorized:
      description: The token is not that of a worker's pod.
    Gone:
      description: The attempt is over or is another pod's. Stop at once.
    Unavailable:
      description: The repository is away. Send the request again.
  schemas:
    Assignment:
      type: object
      required: [attempt, step, variables, partitions, reported]
      properties:
        attempt: {type: integer}
        step: {type: object, description: "The step, as in the manifest."}
        variables: {$ref: "#/components/schemas/Variables"}
        partitions: {type: integer, description: How many the step has.}
        reported: {$ref: "#/components/schemas/Progress"}
    Report:
      oneOf:
        - {const: heartbeat, description: Changes nothing. Its answer tells whether the attempt is still this pod's.}
        - type: object
          required: [progress]
          properties:
            progress: {$ref: "#/components/schemas/Progress"}
        - type: object
          required: [exports]
          properties:
            exports: {$ref: "#/components/schemas/Variables"}
        - type: object
          required: [finished]
          properties:
            finished:
              type: object
              required: [outcome]
              properties:
                progress: {$ref: "#/components/schemas/Progress"}
                outcome: {$ref: "#/components/schemas/Outcome"}
    Progress:
      type: object
      description: What the partition has done, over all its attempts.
      properties:
        sequence: {type: integer, minimum: 0, default: 0, description: A checkpoint is stored only if this has risen.}
        checkpoint: {description: Any JSON.}
        counts:
          type: object
          description: Totals. They never fall.
          propertyNames: {enum: [read, written, filtered, readSkips, processSkips, writeSkips, commits, rollbacks]}
          additionalProperties: {type: integer, minimum: 0}
    Outcome:
      oneOf:
        - type: object
          required: [completed]
          properties:
            completed:
              type: object
              required: [exports]
              properties:
                exports: {$ref: "#/components/schemas/Variables"}
        - {const: stopped, description: Another pod goes on from the checkpoint. It costs no attempt.}
        - type: object
          description: The partition fails.
          required: [failed]
          properties:
            failed: {$ref: "#/components/schemas/Failure"}
        - type: object
          description: The partition is tried again, within attempts.limit.
          required: [crashed]
          properties:
            crashed: {$ref: "#/components/schemas/Failure"}
    Failure:
      type: object
      required: [message]
      properties:
        message: {type: string}
        class:
          enum: [parse, validation, expression, constraint, data, rejected, conflict, connection, timeout, unavailable]
    Variables:
      type: object
      additionalProperties:
        description: Null, or a value's type and its text.
        type: [object, "null"]
        minProperties: 1
        maxProperties: 1
        propertyNames:
          enum: [boolean, long, double, decimal, string, binary, date, time, timestamp, timestamptz, interval, json, uuid, opaque]
        additionalProperties: {type: string}
