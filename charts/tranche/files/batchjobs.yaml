apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: batchjobs.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: BatchJob
    plural: batchjobs
    shortNames:
    - bj
    singular: batchjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .status.read
      name: Read
      type: integer
    - jsonPath: .status.written
      name: Written
      type: integer
    - jsonPath: .status.skipped
      name: Skipped
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.schedule
      name: Schedule
      priority: 1
      type: string
    - jsonPath: .status.nextScheduleTime
      name: Next
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A batch job whose records are each written exactly once.
        properties:
          spec:
            description: |-
              With `steps` this is a run, which starts when it is applied. With `schedule` or `manual` as well it is a
              definition, and runs name it in `from`.
            properties:
              abandon:
                default: false
                description: Stops the run and gives its instance up for good.
                type: boolean
              catchUp:
                description: "Which slots to run that were missed in an outage or under `suspend`: `Latest` (the default), `All` or `None`."
                enum:
                - Latest
                - All
                - None
                type: string
              concurrencyPolicy:
                description: "What a new run does while another is unfinished: `Queue` (the default), `Allow`, `Forbid` or `Replace`."
                enum:
                - Queue
                - Allow
                - Forbid
                - Replace
                type: string
              connections:
                description: The systems that steps read and write.
                items:
                  properties:
                    checkpointTable:
                      description: >-
                        The table that holds checkpoints in this database; `tranche_checkpoint` if not
                        given.
                      minLength: 1
                      type: string
                    maxConnections:
                      description: The most sessions that one step may open here. It caps `parallelism`.
                      format: uint32
                      minimum: 1.0
                      type: integer
                    name:
                      description: What steps call this connection.
                      maxLength: 100
                      pattern: ^[A-Za-z0-9]([A-Za-z0-9_-]*[A-Za-z0-9])?$
                      type: string
                    passwordFrom:
                      description: The Secret that holds the password, in place of the URL's.
                      properties:
                        secretKeyRef:
                          description: A key of a Secret in the job's namespace.
                          properties:
                            key:
                              description: The key in the Secret.
                              minLength: 1
                              type: string
                            name:
                              description: The Secret's name.
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      required:
                      - secretKeyRef
                      type: object
                    readOnly:
                      default: false
                      description: Refuses writes through this connection.
                      type: boolean
                    url:
                      description: A `postgres:`, `mysql:`, `sqlite:`, `s3:` or `kafka:` URL.
                      type: string
                    urlFrom:
                      description: The Secret that holds the URL.
                      properties:
                        secretKeyRef:
                          description: A key of a Secret in the job's namespace.
                          properties:
                            key:
                              description: The key in the Secret.
                              minLength: 1
                              type: string
                            name:
                              description: The Secret's name.
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      required:
                      - secretKeyRef
                      type: object
                    usernameFrom:
                      description: The Secret that holds the user name, in place of the URL's.
                      properties:
                        secretKeyRef:
                          description: A key of a Secret in the job's namespace.
                          properties:
                            key:
                              description: The key in the Secret.
                              minLength: 1
                              type: string
                            name:
                              description: The Secret's name.
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      required:
                      - secretKeyRef
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a connection needs either url or urlFrom
                    rule: has(self.url) != has(self.urlFrom)
                maxItems: 50
                type: array
                x-kubernetes-validations:
                - message: connection names must be unique
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              failedJobsHistoryLimit:
                description: How many failed or abandoned runs to keep as BatchJobs; 1 if not given.
                format: uint32
                minimum: 0.0
                type: integer
              from:
                description: The definition, in this namespace, that this is a run of.
                type: string
              manual:
                default: false
                description: >-
                  Makes this a definition, which runs only when another BatchJob names it in
                  `from`.
                type: boolean
              notifications:
                description: Who hears of what.
                items:
                  properties:
                    channel:
                      description: One of the channels in the operator's Helm values.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([A-Za-z0-9_-]*[A-Za-z0-9])?$
                      type: string
                    events:
                      description: "What to send. If not given: Failed, ItemsSkipped, SlaAtRisk, SlaMissed and SlotDropped."
                      items:
                        enum:
                        - Started
                        - Completed
                        - Failed
                        - Stopped
                        - ItemsSkipped
                        - SlaAtRisk
                        - SlaMissed
                        - SlotDropped
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - channel
                  type: object
                maxItems: 20
                type: array
              onlySteps:
                description: "With `from`: the steps to run. The others are Skipped."
                items:
                  type: string
                type: array
              parameters:
                description: >-
                  Typed values that steps use as variables. The identifying ones, with the job's
                  name, name the instance.
                items:
                  properties:
                    expr:
                      description: >-
                        An expression that gives the value. It may use earlier parameters,
                        `schedule.time` and `schedule.date`.
                      type: string
                    identifying:
                      default: true
                      description: Whether the value is part of the instance's identity.
                      type: boolean
                    name:
                      description: "The variable's name: `:name` in SQL and expressions, `${name}` in text."
                      maxLength: 100
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                    rule:
                      description: An expression that must be true, or the run is refused.
                      type: string
                    type:
                      description: The value's type; `string` if not given.
                      enum:
                      - string
                      - long
                      - decimal
                      - double
                      - boolean
                      - date
                      - timestamp
                      - timestamptz
                      type: string
                    value:
                      description: The value. It wins over `expr`.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-validations:
                - message: parameter names must be unique
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              podTemplate:
                description: Merged into the pod of every step. The main container is `worker`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restartable:
                default: true
                description: If false, a failed run cannot be restarted.
                type: boolean
              restarts:
                default: 0
                description: >-
                  Raise this to restart a failed run or to pass a `pause`, with the spec as it
                  then is.
                format: uint32
                minimum: 0.0
                type: integer
              runId:
                description: Makes a new instance on purpose, with parameters that have already completed.
                maxLength: 100
                minLength: 1
                type: string
              schedule:
                description: "Makes this a definition with a run at each slot: five cron fields, or a macro such as `@daily`."
                maxLength: 500
                minLength: 1
                type: string
              sla:
                description: When a run is late.
                properties:
                  finishWithin:
                    description: How long after its slot, or else after its start, a run must have completed.
                    minLength: 2
                    pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                    type: string
                required:
                - finishWithin
                type: object
              slot:
                description: "With `from`: the scheduled time that this run stands for, in RFC 3339."
                format: date-time
                type: string
              startingDeadlineSeconds:
                description: A slot whose run cannot start within this many seconds is dropped.
                format: uint32
                minimum: 1.0
                type: integer
              steps:
                description: The work. Each step follows the one before it unless it says `after`.
                items:
                  properties:
                    after:
                      description: >-
                        The steps to wait for; the one before this in the list if not given. `[]`
                        starts at once.
                      items:
                        type: string
                      type: array
                    allowStartIfComplete:
                      default: false
                      description: Runs the step afresh on a restart even if it had completed.
                      type: boolean
                    attempts:
                      default: {}
                      description: What happens when a worker crashes.
                      properties:
                        backoff:
                          description: >-
                            The wait before the second attempt; 1s if not given. It doubles with each crash
                            in a row, with jitter.
                          minLength: 2
                          pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                          type: string
                        limit:
                          description: |-
                            How many attempts a partition gets, the first included; 3 if not given, or 1 for a container.
                            Evictions do not count.
                          format: uint32
                          minimum: 1.0
                          type: integer
                        maxMemory:
                          description: The most memory that `memoryGrowth` may reach, such as `4Gi`.
                          type: string
                        memoryGrowth:
                          description: Multiplies the worker's memory request and limit after each out-of-memory kill.
                          format: double
                          minimum: 1.0
                          type: number
                      type: object
                    check:
                      description: Fails unless a rule is true.
                      properties:
                        connection:
                          description: The database to run `query` in.
                          type: string
                        message:
                          description: What the status says when it is not, with `${name}` variables.
                          type: string
                        query:
                          description: A query of one row, whose columns the rule and the message see.
                          type: string
                        rule:
                          description: An expression that must be true.
                          type: string
                      required:
                      - rule
                      type: object
                    chunk:
                      description: Reads, processes and writes records, a chunk to a transaction.
                      properties:
                        concurrency:
                          description: >-
                            How many chunks each partition processes at once, and HTTP calls it has in
                            flight; 1 if not given.
                          format: uint32
                          maximum: 1024.0
                          minimum: 1.0
                          type: integer
                        delivery:
                          default: exactlyOnce
                          description: "`atLeastOnce` accepts that a crash may repeat writes which cannot share the checkpoint's transaction."
                          enum:
                          - exactlyOnce
                          - atLeastOnce
                          type: string
                        isolation:
                          description: The isolation level of a chunk's transaction; `readCommitted` if not given.
                          enum:
                          - readCommitted
                          - repeatableRead
                          - serializable
                          type: string
                        processors:
                          default: []
                          description: What is done to each record, in order.
                          items:
                            properties:
                              custom:
                                description: A processor that the worker image registers.
                                properties:
                                  config:
                                    description: Its settings.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  connections:
                                    default: []
                                    description: The connections whose URLs and credentials it needs.
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    description: The name under which the worker image registers it.
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              exec:
                                description: A program that gets each record as a line of JSON, and answers it with one.
                                properties:
                                  columns:
                                    default: []
                                    description: The columns of its answers; those of the first answers if not given.
                                    items:
                                      properties:
                                        name:
                                          description: The key in an answer.
                                          minLength: 1
                                          type: string
                                        type:
                                          description: The type that its values must have; any if not given.
                                          enum:
                                          - string
                                          - long
                                          - decimal
                                          - double
                                          - boolean
                                          - date
                                          - timestamp
                                          - timestamptz
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    type: array
                                  command:
                                    description: >-
                                      The program and its arguments, with `${name}` variables. It is started for each
                                      chunk.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  image:
                                    description: The image that has the program. The worker then runs in it.
                                    minLength: 1
                                    type: string
                                  timeout:
                                    description: The longest that the program may go without answering; 60s if not given.
                                    minLength: 2
                                    pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                                    type: string
                                required:
                                - command
                                type: object
                              filter:
                                description: An expression. Records for which it is not true are filtered out.
                                type: string
                              http:
                                description: Calls a URL for each record, or each chunk. `into` keeps the response.
                                properties:
                                  acceptStatus:
                                    default: []
                                    description: Statuses that count as success, beside 200 to 299.
                                    items:
                                      format: uint16
                                      maximum: 65535.0
                                      minimum: 0.0
                                      type: integer
                                    type: array
                                  batch:
                                    default: false
                                    description: Sends a whole chunk in one request, as a JSON array.
                                    type: boolean
                                  body:
                                    description: >-
                                      Text, a map or a list, with `${name}` in it. If not given, POST, PUT and PATCH
                                      send the record as JSON.
                                    x-kubernetes-preserve-unknown-fields: true
                                  headers:
                                    default: []
                                    description: Sent with every request.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          type: string
                                        value:
                                          description: Its value, with `${name}` for variables and the record's columns.
                                          type: string
                                        valueFrom:
                                          description: The Secret that holds its value.
                                          properties:
                                            secretKeyRef:
                                              description: A key of a Secret in the job's namespace.
                                              properties:
                                                key:
                                                  description: The key in the Secret.
                                                  minLength: 1
                                                  type: string
                                                name:
                                                  description: The Secret's name.
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - key
                                              - name
                                              type: object
                                          required:
                                          - secretKeyRef
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    maxItems: 100
                                    type: array
                                  idempotencyKey:
                                    description: >-
                                      The `Idempotency-Key` header, with `${name}` for what tells one record from
                                      another.
                                    type: string
                                  into:
                                    description: The column that gets the response. For a step, the key in the job context.
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                  maxResponseBytes:
                                    description: A longer response is a `data` error; 1 MiB if not given, or 32 MiB with `batch`.
                                    format: uint32
                                    maximum: 1073741824.0
                                    minimum: 1.0
                                    type: integer
                                  method:
                                    description: "If not given: POST for a writer, a `body` or a `batch`, and otherwise GET."
                                    enum:
                                    - GET
                                    - HEAD
                                    - POST
                                    - PUT
                                    - PATCH
                                    - DELETE
                                    type: string
                                  rateLimit:
                                    description: The most calls a second, for all of the step's partitions together.
                                    format: double
                                    minimum: 0.001
                                    type: number
                                  responseFormat:
                                    description: What `into` takes the response for; `json` if not given.
                                    enum:
                                    - json
                                    - text
                                    type: string
                                  statusInto:
                                    description: The column or key that gets the response's status.
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                  timeout:
                                    description: >-
                                      The longest that one call may take, to the end of its response; 30s if not
                                      given.
                                    minLength: 2
                                    pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                                    type: string
                                  url:
                                    description: With `${name}` for variables and the record's columns.
                                    type: string
                                required:
                                - url
                                type: object
                              lookup:
                                description: Adds the columns of a query's row to each record.
                                properties:
                                  connection:
                                    description: The database to ask.
                                    type: string
                                  ifMissing:
                                    default: fail
                                    description: >-
                                      With no row, the record is a `validation` error (`fail`), is dropped
                                      (`filter`), or gets NULLs (`keep`).
                                    enum:
                                    - fail
                                    - filter
                                    - keep
                                    type: string
                                  query:
                                    description: A query of at most one row, with `:name` for variables and the record's columns.
                                    type: string
                                required:
                                - connection
                                - query
                                type: object
                              select:
                                description: A select list that gives the record's new columns. `*` and earlier aliases work.
                                type: string
                              validate:
                                description: A rule. Records for which it is not true are `validation` errors.
                                properties:
                                  message:
                                    description: The error's text, with `${name}` for variables and columns.
                                    type: string
                                  rule:
                                    description: An expression that must be true.
                                    type: string
                                required:
                                - rule
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: "needs exactly one of: select, filter, validate, lookup, http, exec, custom"
                              rule: "(has(dyn(self).select) ? 1 : 0) + (has(dyn(self).filter) ? 1 : 0) + (has(dyn(self).validate) ? 1 : 0) + (has(dyn(self).lookup) ? 1 : 0) + (has(dyn(self).http) ? 1 : 0) + (has(dyn(self).exec) ? 1 : 0) + (has(dyn(self).custom) ? 1 : 0) == 1"
                          maxItems: 50
                          type: array
                        reader:
                          description: Where records come from.
                          properties:
                            custom:
                              description: A reader that the worker image registers.
                              properties:
                                config:
                                  description: Its settings.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                connections:
                                  default: []
                                  description: The connections whose URLs and credentials it needs.
                                  items:
                                    type: string
                                  type: array
                                name:
                                  description: The name under which the worker image registers it.
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            deadLetters:
                              description: The records that a job skipped. Each is marked resolved when its chunk commits.
                              properties:
                                job:
                                  description: The job whose open letters to replay, in the same namespace.
                                  type: string
                                parameters:
                                  default: []
                                  description: The instances whose letters to replay; all if not given.
                                  items:
                                    description: Picks instances of another job by one of their parameters.
                                    properties:
                                      expr:
                                        description: An expression that gives the value to look for.
                                        type: string
                                      name:
                                        description: The other job's parameter.
                                        type: string
                                      through:
                                        description: >-
                                          An expression that gives a later date or number. Every value up to and
                                          including it is looked for.
                                        type: string
                                      value:
                                        description: The value to look for.
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                    - name
                                    type: object
                                  type: array
                                step:
                                  description: The step whose letters to replay; all steps if not given.
                                  type: string
                                withoutRedacted:
                                  default: false
                                  description: >-
                                    Replays redacted letters without their redacted columns. Otherwise such a
                                    letter fails the step.
                                  type: boolean
                              required:
                              - job
                              type: object
                            file:
                              description: The records of a file, or of all that match a glob.
                              properties:
                                columns:
                                  default: []
                                  description: The columns to read or write, in order; all if not given.
                                  items:
                                    properties:
                                      align:
                                        description: "Fixed: the side that the value keeps to; `right` for numbers and `left` for the rest if not given."
                                        enum:
                                        - left
                                        - right
                                        type: string
                                      format:
                                        description: The strftime pattern of a date or a timestamp, such as `%d/%m/%Y`.
                                        type: string
                                      impliedDecimals:
                                        description: >-
                                          The number is written with no point, and this many of its digits are the
                                          fraction.
                                        format: uint8
                                        maximum: 18.0
                                        minimum: 1.0
                                        type: integer
                                      name:
                                        description: The column's name in the record, and in the file if that has names.
                                        minLength: 1
                                        type: string
                                      pad:
                                        description: "Fixed: the character that fills the range; a space if not given."
                                        type: string
                                      range:
                                        description: "Fixed: its first and last byte, counted from 1, such as `11-20`."
                                        type: string
                                      type:
                                        description: >-
                                          If not given, a reader takes the type from the step's table, and a writer from
                                          the record.
                                        enum:
                                        - string
                                        - long
                                        - decimal
                                        - double
                                        - boolean
                                        - date
                                        - timestamp
                                        - timestamptz
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                connection:
                                  description: >-
                                    For an `s3://` path, the connection with the server's address and keys; else
                                    the `AWS_*` variables give them.
                                  type: string
                                dateFormat:
                                  description: >-
                                    The strftime pattern of date columns that have no `format`; `%Y-%m-%d` if not
                                    given.
                                  type: string
                                decimalSeparator:
                                  description: The character before a number's fraction; a point if not given.
                                  type: string
                                delimiter:
                                  description: "CSV: the character between fields. If not given, a reader takes the header's and a writer a comma."
                                  type: string
                                encoding:
                                  description: Such as `EUC-KR` or `windows-1252`; UTF-8 if not given.
                                  type: string
                                format:
                                  description: The format; by the path's extension if not given.
                                  enum:
                                  - csv
                                  - tsv
                                  - fixed
                                  - json
                                  - jsonl
                                  - xml
                                  - parquet
                                  type: string
                                header:
                                  description: "CSV: whether the first line names the columns; true if not given."
                                  type: boolean
                                headerRecord:
                                  description: "CSV and fixed: expressions that give the record before all others. A reader checks it."
                                  type: string
                                ifChanged:
                                  default: fail
                                  description: >-
                                    A restart that finds a changed file fails (`fail`), or goes on if what was read
                                    is the same (`continue`).
                                  enum:
                                  - fail
                                  - continue
                                  type: string
                                ifNone:
                                  default: fail
                                  description: >-
                                    With no file, or an empty CSV, JSON or XML file, the step fails (`fail`) or has
                                    no records (`continue`).
                                  enum:
                                  - fail
                                  - continue
                                  type: string
                                maxRecordBytes:
                                  description: A longer record fails the step; 1048576 if not given.
                                  format: uint32
                                  maximum: 8388608.0
                                  minimum: 1.0
                                  type: integer
                                nullValue:
                                  description: "CSV: the text that stands for NULL, such as `\\N`."
                                  type: string
                                path:
                                  description: >-
                                    A path in the pod, or `s3://BUCKET/KEY`, with `${name}` variables. To read or
                                    wait, it may be a glob.
                                  minLength: 1
                                  type: string
                                quoted:
                                  default: true
                                  description: "CSV: if false, a double quote is a character like any other."
                                  type: boolean
                                recordElement:
                                  description: "XML: the element of each record. If not given, a reader takes the root's children and a writer `record`."
                                  type: string
                                skipLines:
                                  default: 0
                                  description: How many lines at the top of each file to pass over.
                                  format: uint32
                                  minimum: 0.0
                                  type: integer
                                thousandsSeparator:
                                  description: The character that may stand between a number's groups of three digits.
                                  type: string
                                trailerRecord:
                                  description: "CSV and fixed: expressions that give the last record, with `count(*)` and `sum()`. A reader checks it."
                                  type: string
                                trim:
                                  default: false
                                  description: Drops the white space around each text.
                                  type: boolean
                              required:
                              - path
                              type: object
                            kafka:
                              description: The messages of a topic, up to where it ended when the step began.
                              properties:
                                columns:
                                  description: The record's columns.
                                  items:
                                    properties:
                                      from:
                                        default: field
                                        description: >-
                                          The part of the message that it holds. A `field` is one of the JSON object that
                                          is the message's value.
                                        enum:
                                        - field
                                        - value
                                        - key
                                        - header
                                        - partition
                                        - offset
                                        - timestamp
                                        type: string
                                      name:
                                        description: The column's name.
                                        minLength: 1
                                        type: string
                                      source:
                                        description: The name of the field or the header, if that is not the column's.
                                        type: string
                                      type:
                                        description: "If not given: `long` for a partition or an offset, `timestamptz` for a timestamp, and otherwise `string`."
                                        enum:
                                        - string
                                        - long
                                        - decimal
                                        - double
                                        - boolean
                                        - date
                                        - timestamp
                                        - timestamptz
                                        - uuid
                                        - json
                                        - binary
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  maxItems: 1600
                                  minItems: 1
                                  type: array
                                connection:
                                  description: A `kafka:` connection.
                                  type: string
                                from:
                                  default: beginning
                                  description: >-
                                    Start at the oldest records (`beginning`), or where the last completed instance
                                    ended (`previous`).
                                  enum:
                                  - beginning
                                  - previous
                                  type: string
                                tombstones:
                                  default: read
                                  description: >-
                                    A message with no value is a record whose fields are NULL (`read`), or is
                                    passed over (`ignore`).
                                  enum:
                                  - read
                                  - ignore
                                  type: string
                                topic:
                                  description: The topic, with `${name}` variables.
                                  type: string
                              required:
                              - columns
                              - connection
                              - topic
                              type: object
                            sql:
                              description: The rows of a query.
                              properties:
                                connection:
                                  description: The database to read.
                                  type: string
                                key:
                                  default: []
                                  description: The columns that order the rows, and by which a restart finds its place.
                                  items:
                                    type: string
                                  type: array
                                mode:
                                  default: paging
                                  description: "`paging` asks for each page by its key. `cursor` runs the query once and streams it."
                                  enum:
                                  - paging
                                  - cursor
                                  type: string
                                query:
                                  description: A query in the database's own dialect, with `:name` variables.
                                  type: string
                              required:
                              - connection
                              - query
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: "needs exactly one of: sql, file, kafka, deadLetters, custom"
                            rule: "(has(dyn(self).sql) ? 1 : 0) + (has(dyn(self).file) ? 1 : 0) + (has(dyn(self).kafka) ? 1 : 0) + (has(dyn(self).deadLetters) ? 1 : 0) + (has(dyn(self).custom) ? 1 : 0) == 1"
                        resume:
                          default: true
                          description: >-
                            If false, a partition is one transaction, needs no key, and starts over after a
                            crash.
                          type: boolean
                        retry:
                          default: {}
                          description: How a chunk is tried again after a transient error.
                          properties:
                            backoff:
                              description: The wait before the first retry. It doubles each time, with jitter.
                              minLength: 2
                              pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                              type: string
                            errors:
                              description: The error classes to retry; the transient ones if not given.
                              items:
                                enum:
                                - parse
                                - validation
                                - expression
                                - constraint
                                - data
                                - rejected
                                - conflict
                                - connection
                                - timeout
                                - unavailable
                                type: string
                              type: array
                            limit:
                              description: How often a chunk is tried again after its first try; 3 if not given.
                              format: uint32
                              minimum: 0.0
                              type: integer
                          type: object
                        size:
                          description: The records in one transaction. If not given, Tranche tunes it as it runs.
                          format: uint32
                          maximum: 1000000.0
                          minimum: 1.0
                          type: integer
                        skip:
                          description: >-
                            Which bad records become dead letters in place of failing the step. By default,
                            none.
                          properties:
                            errors:
                              description: The error classes to skip; all that are not transient if not given.
                              items:
                                enum:
                                - parse
                                - validation
                                - expression
                                - constraint
                                - data
                                - rejected
                                - conflict
                                - connection
                                - timeout
                                - unavailable
                                type: string
                              type: array
                            except:
                              default: []
                              description: Classes never to skip.
                              items:
                                enum:
                                - parse
                                - validation
                                - expression
                                - constraint
                                - data
                                - rejected
                                - conflict
                                - connection
                                - timeout
                                - unavailable
                                type: string
                              type: array
                            limit:
                              description: The most records that the step may skip, across partitions and restarts.
                              format: uint64
                              minimum: 0.0
                              type: integer
                            redact:
                              default: []
                              description: Columns whose values are kept out of dead letters and messages.
                              items:
                                type: string
                              type: array
                          required:
                          - limit
                          type: object
                        timeout:
                          description: The longest that reading or writing one chunk may take.
                          minLength: 2
                          pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                          type: string
                        writers:
                          description: Where records go.
                          items:
                            properties:
                              custom:
                                description: A writer that the worker image registers.
                                properties:
                                  config:
                                    description: Its settings.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  connections:
                                    default: []
                                    description: The connections whose URLs and credentials it needs.
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    description: The name under which the worker image registers it.
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              file:
                                description: Writes a file, which appears under its name only when it is whole.
                                properties:
                                  byteOrderMark:
                                    default: false
                                    description: Starts the file with a UTF-8 byte order mark, by which Excel knows the encoding.
                                    type: boolean
                                  columns:
                                    default: []
                                    description: The columns to read or write, in order; all if not given.
                                    items:
                                      properties:
                                        align:
                                          description: "Fixed: the side that the value keeps to; `right` for numbers and `left` for the rest if not given."
                                          enum:
                                          - left
                                          - right
                                          type: string
                                        format:
                                          description: The strftime pattern of a date or a timestamp, such as `%d/%m/%Y`.
                                          type: string
                                        impliedDecimals:
                                          description: >-
                                            The number is written with no point, and this many of its digits are the
                                            fraction.
                                          format: uint8
                                          maximum: 18.0
                                          minimum: 1.0
                                          type: integer
                                        name:
                                          description: The column's name in the record, and in the file if that has names.
                                          minLength: 1
                                          type: string
                                        pad:
                                          description: "Fixed: the character that fills the range; a space if not given."
                                          type: string
                                        range:
                                          description: "Fixed: its first and last byte, counted from 1, such as `11-20`."
                                          type: string
                                        type:
                                          description: >-
                                            If not given, a reader takes the type from the step's table, and a writer from
                                            the record.
                                          enum:
                                          - string
                                          - long
                                          - decimal
                                          - double
                                          - boolean
                                          - date
                                          - timestamp
                                          - timestamptz
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    type: array
                                  compression:
                                    description: >-
                                      Of the whole file, or of Parquet's pages. If not given, a path that ends in
                                      `.gz` or `.zst` says.
                                    enum:
                                    - none
                                    - gzip
                                    - zstd
                                    type: string
                                  connection:
                                    description: >-
                                      For an `s3://` path, the connection with the server's address and keys; else
                                      the `AWS_*` variables give them.
                                    type: string
                                  dateFormat:
                                    description: >-
                                      The strftime pattern of date columns that have no `format`; `%Y-%m-%d` if not
                                      given.
                                    type: string
                                  decimalSeparator:
                                    description: The character before a number's fraction; a point if not given.
                                    type: string
                                  delimiter:
                                    description: "CSV: the character between fields. If not given, a reader takes the header's and a writer a comma."
                                    type: string
                                  encoding:
                                    description: Such as `EUC-KR` or `windows-1252`; UTF-8 if not given.
                                    type: string
                                  format:
                                    description: The format; by the path's extension if not given.
                                    enum:
                                    - csv
                                    - tsv
                                    - fixed
                                    - json
                                    - jsonl
                                    - xml
                                    - parquet
                                    type: string
                                  formulas:
                                    default: fail
                                    description: "CSV: text that a spreadsheet would run is a `data` error (`fail`), gets a `'` in front (`escape`), or stays."
                                    enum:
                                    - fail
                                    - escape
                                    - keep
                                    type: string
                                  header:
                                    description: "CSV: whether the first line names the columns; true if not given."
                                    type: boolean
                                  headerRecord:
                                    description: "CSV and fixed: expressions that give the record before all others. A reader checks it."
                                    type: string
                                  ifExists:
                                    default: fail
                                    description: >-
                                      With a file of that name already there, the step fails (`fail`) or replaces it
                                      (`replace`).
                                    enum:
                                    - fail
                                    - replace
                                    type: string
                                  lineEnding:
                                    description: What ends each line; `lf` if not given.
                                    enum:
                                    - lf
                                    - crlf
                                    type: string
                                  nullValue:
                                    description: "CSV: the text that stands for NULL, such as `\\N`."
                                    type: string
                                  path:
                                    description: >-
                                      A path in the pod, or `s3://BUCKET/KEY`, with `${name}` variables. To read or
                                      wait, it may be a glob.
                                    minLength: 1
                                    type: string
                                  recordElement:
                                    description: "XML: the element of each record. If not given, a reader takes the root's children and a writer `record`."
                                    type: string
                                  rootElement:
                                    description: "XML: the element around the records; `records` if not given."
                                    type: string
                                  trailerRecord:
                                    description: "CSV and fixed: expressions that give the last record, with `count(*)` and `sum()`. A reader checks it."
                                    type: string
                                required:
                                - path
                                type: object
                              http:
                                description: Calls a URL for each record, or each chunk.
                                properties:
                                  acceptStatus:
                                    default: []
                                    description: Statuses that count as success, beside 200 to 299.
                                    items:
                                      format: uint16
                                      maximum: 65535.0
                                      minimum: 0.0
                                      type: integer
                                    type: array
                                  batch:
                                    default: false
                                    description: Sends a whole chunk in one request, as a JSON array.
                                    type: boolean
                                  body:
                                    description: >-
                                      Text, a map or a list, with `${name}` in it. If not given, POST, PUT and PATCH
                                      send the record as JSON.
                                    x-kubernetes-preserve-unknown-fields: true
                                  headers:
                                    default: []
                                    description: Sent with every request.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          type: string
                                        value:
                                          description: Its value, with `${name}` for variables and the record's columns.
                                          type: string
                                        valueFrom:
                                          description: The Secret that holds its value.
                                          properties:
                                            secretKeyRef:
                                              description: A key of a Secret in the job's namespace.
                                              properties:
                                                key:
                                                  description: The key in the Secret.
                                                  minLength: 1
                                                  type: string
                                                name:
                                                  description: The Secret's name.
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - key
                                              - name
                                              type: object
                                          required:
                                          - secretKeyRef
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    maxItems: 100
                                    type: array
                                  idempotencyKey:
                                    description: >-
                                      The `Idempotency-Key` header, with `${name}` for what tells one record from
                                      another.
                                    type: string
                                  into:
                                    description: The column that gets the response. For a step, the key in the job context.
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                  maxResponseBytes:
                                    description: A longer response is a `data` error; 1 MiB if not given, or 32 MiB with `batch`.
                                    format: uint32
                                    maximum: 1073741824.0
                                    minimum: 1.0
                                    type: integer
                                  method:
                                    description: "If not given: POST for a writer, a `body` or a `batch`, and otherwise GET."
                                    enum:
                                    - GET
                                    - HEAD
                                    - POST
                                    - PUT
                                    - PATCH
                                    - DELETE
                                    type: string
                                  rateLimit:
                                    description: The most calls a second, for all of the step's partitions together.
                                    format: double
                                    minimum: 0.001
                                    type: number
                                  responseFormat:
                                    description: What `into` takes the response for; `json` if not given.
                                    enum:
                                    - json
                                    - text
                                    type: string
                                  statusInto:
                                    description: The column or key that gets the response's status.
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                  timeout:
                                    description: >-
                                      The longest that one call may take, to the end of its response; 30s if not
                                      given.
                                    minLength: 2
                                    pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                                    type: string
                                  url:
                                    description: With `${name}` for variables and the record's columns.
                                    type: string
                                required:
                                - url
                                type: object
                              kafka:
                                description: Sends each record to a topic.
                                properties:
                                  connection:
                                    description: A `kafka:` connection.
                                    type: string
                                  headers:
                                    default: []
                                    description: Each message's headers.
                                    items:
                                      properties:
                                        name:
                                          description: The header's name.
                                          minLength: 1
                                          type: string
                                        value:
                                          description: Its value, with `${name}` for variables and the record's columns.
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 100
                                    type: array
                                  key:
                                    description: Each message's key, with `${name}` for the record's columns; none if not given.
                                    type: string
                                  topic:
                                    description: The topic, with `${name}` variables. It must exist.
                                    type: string
                                  value:
                                    description: >-
                                      JSON as text, a map or a list, with `${name}` in it; the whole record if not
                                      given.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - connection
                                - topic
                                type: object
                              sql:
                                description: Runs a statement for each record.
                                properties:
                                  connection:
                                    description: The database to write.
                                    type: string
                                  statement:
                                    description: >-
                                      A statement in the database's own dialect, with `:name` for variables and the
                                      record's columns.
                                    type: string
                                required:
                                - connection
                                - statement
                                type: object
                              table:
                                description: Inserts or upserts each record into a table, by column name.
                                properties:
                                  connection:
                                    description: The database to write.
                                    type: string
                                  name:
                                    description: The table, optionally with its schema.
                                    type: string
                                  upsertKey:
                                    default: []
                                    description: The columns of a unique key. A row that has the record's key is updated.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - connection
                                - name
                                type: object
                              when:
                                description: An expression. Only records for which it is true go to this writer.
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: "needs exactly one of: table, sql, file, kafka, http, custom"
                              rule: "(has(dyn(self).table) ? 1 : 0) + (has(dyn(self).sql) ? 1 : 0) + (has(dyn(self).file) ? 1 : 0) + (has(dyn(self).kafka) ? 1 : 0) + (has(dyn(self).http) ? 1 : 0) + (has(dyn(self).custom) ? 1 : 0) == 1"
                          maxItems: 20
                          minItems: 1
                          type: array
                      required:
                      - reader
                      - writers
                      type: object
                    container:
                      description: Runs a container, which may be a Spring Batch step.
                      properties:
                        args:
                          default: []
                          description: In place of the image's arguments, with `${name}` variables.
                          items:
                            type: string
                          type: array
                        command:
                          default: []
                          description: In place of the image's entry point, with `${name}` variables.
                          items:
                            type: string
                          type: array
                        exitCodes:
                          default: []
                          description: >-
                            What exit codes mean. Of those not listed, 0 is success and any other is a
                            crash.
                          items:
                            properties:
                              code:
                                description: The container's exit code.
                                format: int32
                                maximum: 255.0
                                minimum: 0.0
                                type: integer
                              name:
                                description: The step's exit code, for `steps.NAME.exit_code`.
                                maxLength: 100
                                minLength: 1
                                type: string
                              success:
                                description: >-
                                  Whether the step completes. If not given, only 0 does. A listed failure is not
                                  tried again.
                                type: boolean
                            required:
                            - code
                            type: object
                          maxItems: 256
                          type: array
                        image:
                          description: The image to run.
                          minLength: 1
                          type: string
                        protocol:
                          default: exitCode
                          description: "What tells the result: the `exitCode`, or the step execution that a `springBatch` step writes."
                          enum:
                          - exitCode
                          - springBatch
                          type: string
                        stepName:
                          description: "With `springBatch`: the Spring step to run; this step's name if not given."
                          minLength: 1
                          type: string
                      required:
                      - image
                      type: object
                    continueOnFailure:
                      default: false
                      description: If true, this step's failure does not fail the job.
                      type: boolean
                    custom:
                      description: Runs a tasklet that the worker image registers.
                      properties:
                        config:
                          description: Its settings.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        connections:
                          default: []
                          description: The connections whose URLs and credentials it needs.
                          items:
                            type: string
                          type: array
                        name:
                          description: The name under which the worker image registers it.
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    end:
                      description: Completes the job here.
                      properties:
                        exitCode:
                          description: The job execution's exit code; `COMPLETED` if not given.
                          maxLength: 100
                          minLength: 1
                          type: string
                      type: object
                    http:
                      description: Makes one HTTP request.
                      properties:
                        acceptStatus:
                          default: []
                          description: Statuses that count as success, beside 200 to 299.
                          items:
                            format: uint16
                            maximum: 65535.0
                            minimum: 0.0
                            type: integer
                          type: array
                        batch:
                          default: false
                          description: Sends a whole chunk in one request, as a JSON array.
                          type: boolean
                        body:
                          description: >-
                            Text, a map or a list, with `${name}` in it. If not given, POST, PUT and PATCH
                            send the record as JSON.
                          x-kubernetes-preserve-unknown-fields: true
                        delivery:
                          default: exactlyOnce
                          description: "`atLeastOnce` accepts that a crash may repeat the request. Every method but GET and HEAD needs it."
                          enum:
                          - exactlyOnce
                          - atLeastOnce
                          type: string
                        headers:
                          default: []
                          description: Sent with every request.
                          items:
                            properties:
                              name:
                                description: The header's name.
                                type: string
                              value:
                                description: Its value, with `${name}` for variables and the record's columns.
                                type: string
                              valueFrom:
                                description: The Secret that holds its value.
                                properties:
                                  secretKeyRef:
                                    description: A key of a Secret in the job's namespace.
                                    properties:
                                      key:
                                        description: The key in the Secret.
                                        minLength: 1
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        minLength: 1
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                required:
                                - secretKeyRef
                                type: object
                            required:
                            - name
                            type: object
                          maxItems: 100
                          type: array
                        idempotencyKey:
                          description: >-
                            The `Idempotency-Key` header, with `${name}` for what tells one record from
                            another.
                          type: string
                        into:
                          description: The column that gets the response. For a step, the key in the job context.
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                        maxResponseBytes:
                          description: A longer response is a `data` error; 1 MiB if not given, or 32 MiB with `batch`.
                          format: uint32
                          maximum: 1073741824.0
                          minimum: 1.0
                          type: integer
                        method:
                          description: "If not given: POST for a writer, a `body` or a `batch`, and otherwise GET."
                          enum:
                          - GET
                          - HEAD
                          - POST
                          - PUT
                          - PATCH
                          - DELETE
                          type: string
                        rateLimit:
                          description: The most calls a second, for all of the step's partitions together.
                          format: double
                          minimum: 0.001
                          type: number
                        responseFormat:
                          description: What `into` takes the response for; `json` if not given.
                          enum:
                          - json
                          - text
                          type: string
                        statusInto:
                          description: The column or key that gets the response's status.
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                        timeout:
                          description: >-
                            The longest that one call may take, to the end of its response; 30s if not
                            given.
                          minLength: 2
                          pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                          type: string
                        url:
                          description: With `${name}` for variables and the record's columns.
                          type: string
                      required:
                      - url
                      type: object
                    name:
                      description: Unique in the job. Checkpoints are kept under it.
                      maxLength: 253
                      pattern: ^[A-Za-z0-9]([A-Za-z0-9_-]*[A-Za-z0-9])?$
                      type: string
                    outcome:
                      default: success
                      description: "How those steps must have ended: all well (`success`), any Failed (`failure`), or in any way (`always`)."
                      enum:
                      - success
                      - failure
                      - always
                      type: string
                    partition:
                      description: Splits the step into partitions, each with its own pod and checkpoint.
                      properties:
                        custom:
                          description: A partitioner that the worker image registers.
                          properties:
                            config:
                              description: Its settings.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            connections:
                              default: []
                              description: The connections whose URLs and credentials it needs.
                              items:
                                type: string
                              type: array
                            name:
                              description: The name under which the worker image registers it.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        files:
                          description: One partition for each file of the reader, or for each part of a large one.
                          properties:
                            gridSize:
                              description: >-
                                Splits large files, so that there are about this many partitions. If not given,
                                each file is one.
                              format: uint32
                              maximum: 100000.0
                              minimum: 1.0
                              type: integer
                          type: object
                        hash:
                          description: The remainder of a whole-number column, or the hash of any other.
                          properties:
                            column:
                              description: A column of the reader's query.
                              type: string
                            gridSize:
                              description: How many partitions to make.
                              format: uint32
                              maximum: 100000.0
                              minimum: 1.0
                              type: integer
                          required:
                          - column
                          - gridSize
                          type: object
                        kafka:
                          description: >-
                            One partition for each of the topic's. A step with a `kafka` reader has this
                            one even if it names none.
                          type: object
                        parallelism:
                          description: How many partitions run at once; 8 if not given.
                          format: uint32
                          maximum: 1000.0
                          minimum: 1.0
                          type: integer
                        query:
                          description: >-
                            One partition for each row of a query. Its columns become `partition.KEY`
                            variables.
                          properties:
                            connection:
                              description: The database to ask.
                              type: string
                            sql:
                              description: A query in the database's own dialect, with `:name` variables.
                              type: string
                          required:
                          - connection
                          - sql
                          type: object
                        range:
                          description: Ranges of a column, with near-equal numbers of rows.
                          properties:
                            column:
                              description: A column of the reader's query, of any ordered type.
                              type: string
                            connection:
                              description: "For a step with no reader: the database to run `query` in."
                              type: string
                            gridSize:
                              description: How many ranges to make. There are fewer if the column has fewer values.
                              format: uint32
                              maximum: 100000.0
                              minimum: 1.0
                              type: integer
                            query:
                              description: "For a step with no reader: the rows to split. The step gets `partition.from` and `partition.to`."
                              type: string
                          required:
                          - column
                          - gridSize
                          type: object
                        reusePods:
                          default: false
                          description: Lets each pod run one partition after another, in place of a new pod for each.
                          type: boolean
                        values:
                          description: One partition for each entry. Its keys become `partition.KEY` variables.
                          items:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: "needs exactly one of: range, hash, values, query, files, custom, kafka"
                        rule: "(has(dyn(self).range) ? 1 : 0) + (has(dyn(self).hash) ? 1 : 0) + (has(dyn(self).values) ? 1 : 0) + (has(dyn(self).query) ? 1 : 0) + (has(dyn(self).files) ? 1 : 0) + (has(dyn(self).custom) ? 1 : 0) + (has(dyn(self).kafka) ? 1 : 0) == 1"
                    pause:
                      description: Stops the run here. A restart goes past it.
                      properties:
                        message:
                          description: What the status says while the run is stopped here, with `${name}` variables.
                          type: string
                      type: object
                    pendingTimeout:
                      description: The step fails if a pod cannot start for this long; 15m if not given.
                      minLength: 2
                      pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                      type: string
                    podTemplate:
                      description: Merged over the job's `podTemplate`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sql:
                      description: Runs SQL statements in one transaction, once.
                      properties:
                        connection:
                          description: The database to run in.
                          type: string
                        delivery:
                          default: exactlyOnce
                          description: "`atLeastOnce` allows statements that commit by themselves, as DDL does on MySQL."
                          enum:
                          - exactlyOnce
                          - atLeastOnce
                          type: string
                        export:
                          default: false
                          description: Puts the columns of the last statement's row into the job context.
                          type: boolean
                        statements:
                          description: Statements in the database's own dialect, with `:name` variables.
                          items:
                            type: string
                          minItems: 1
                          type: array
                      required:
                      - connection
                      - statements
                      type: object
                    startLimit:
                      description: How often the step may start in one instance.
                      format: uint32
                      minimum: 1.0
                      type: integer
                    timeout:
                      description: The step fails if it runs for longer than this.
                      minLength: 2
                      pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                      type: string
                    undoes:
                      description: >-
                        The steps that this one compensates. A restart finishes it, then runs them and
                        all that follow afresh.
                      items:
                        type: string
                      type: array
                    wait:
                      description: Waits until something is there.
                      properties:
                        every:
                          description: How often to look; 10s if not given.
                          minLength: 2
                          pattern: ^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?([0-9]{1,9}ms)?$
                          type: string
                        file:
                          description: Waits until a file is there, or one that matches a glob.
                          properties:
                            connection:
                              description: >-
                                For an `s3://` path, the connection with the server's address and keys; else
                                the `AWS_*` variables give them.
                              type: string
                            path:
                              description: >-
                                A path in the pod, or `s3://BUCKET/KEY`, with `${name}` variables. To read or
                                wait, it may be a glob.
                              minLength: 1
                              type: string
                          required:
                          - path
                          type: object
                        job:
                          description: Waits until another job in this namespace has completed.
                          properties:
                            name:
                              description: The other job's name.
                              type: string
                            parameters:
                              default: []
                              description: The instances to wait for; any one if not given.
                              items:
                                description: Picks instances of another job by one of their parameters.
                                properties:
                                  expr:
                                    description: An expression that gives the value to look for.
                                    type: string
                                  name:
                                    description: The other job's parameter.
                                    type: string
                                  through:
                                    description: >-
                                      An expression that gives a later date or number. Every value up to and
                                      including it is looked for.
                                    type: string
                                  value:
                                    description: The value to look for.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - name
                                type: object
                              type: array
                          required:
                          - name
                          type: object
                        sql:
                          description: Waits until a query gives a row whose first column is not NULL, false or 0.
                          properties:
                            connection:
                              description: The database to ask.
                              type: string
                            query:
                              description: A query in the database's own dialect, with `:name` variables.
                              type: string
                          required:
                          - connection
                          - query
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: "needs exactly one of: sql, file, job"
                        rule: "(has(dyn(self).sql) ? 1 : 0) + (has(dyn(self).file) ? 1 : 0) + (has(dyn(self).job) ? 1 : 0) == 1"
                    when:
                      description: An expression. Unless it is true the step is Skipped.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: "needs exactly one of: chunk, sql, check, wait, http, pause, end, container, custom"
                    rule: "(has(dyn(self).chunk) ? 1 : 0) + (has(dyn(self).sql) ? 1 : 0) + (has(dyn(self).check) ? 1 : 0) + (has(dyn(self).wait) ? 1 : 0) + (has(dyn(self).http) ? 1 : 0) + (has(dyn(self).pause) ? 1 : 0) + (has(dyn(self).end) ? 1 : 0) + (has(dyn(self).container) ? 1 : 0) + (has(dyn(self).custom) ? 1 : 0) == 1"
                maxItems: 100
                type: array
                x-kubernetes-validations:
                - message: step names must be unique
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              successfulJobsHistoryLimit:
                description: >-
                  How many completed runs to keep as BatchJobs; 3 if not given. The repository
                  keeps their history.
                format: uint32
                minimum: 0.0
                type: integer
              suspend:
                default: false
                description: >-
                  Stops the run after its current chunk, or pauses a schedule. It resumes when
                  this is false again.
                type: boolean
              timeZone:
                description: The IANA zone of `schedule`, `window` and `schedule.date`. UTC if not given.
                maxLength: 100
                minLength: 1
                type: string
              window:
                description: The hours of the day in which runs may start.
                properties:
                  end:
                    description: When it closes. A time before `start` is on the next day.
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$
                    type: string
                  ifExceeded:
                    description: "What a run does when the window closes: `Continue` (the default), or `Stop` until the next one opens."
                    enum:
                    - Continue
                    - Stop
                    type: string
                  start:
                    description: "When the window opens each day, in `timeZone`: `22:00`."
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$
                    type: string
                required:
                - end
                - start
                type: object
            type: object
            x-kubernetes-validations:
            - message: a BatchJob needs either steps or from
              rule: has(self.steps) != has(self.from)
            - message: from cannot change
              rule: >-
                has(self.from) == has(oldSelf.from) && (!has(self.from) || self.from ==
                oldSelf.from)
          status:
            default:
              observedGeneration: -1
            properties:
              conditions:
                description: Finished (either way), Complete, Failed, Reconciling and Stalled.
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              endTime:
                description: When it ended.
                type: string
              executionId:
                description: The JOB_EXECUTION_ID of the latest execution.
                format: int64
                type: integer
              exitCode:
                description: Its exit code, once it has ended.
                type: string
              failures:
                description: The first ten failures.
                items:
                  properties:
                    class:
                      enum:
                      - parse
                      - validation
                      - expression
                      - constraint
                      - data
                      - rejected
                      - conflict
                      - connection
                      - timeout
                      - unavailable
                      type: string
                    message:
                      type: string
                    partition:
                      type: string
                    pod:
                      type: string
                    step:
                      type: string
                  required:
                  - message
                  - step
                  type: object
                type: array
              instanceId:
                description: The JOB_INSTANCE_ID in the repository.
                format: int64
                type: integer
              lastRun:
                description: A definition's newest run.
                properties:
                  name:
                    description: Its BatchJob, which a history limit may have deleted since.
                    type: string
                  phase:
                    enum:
                    - Pending
                    - Running
                    - Stopping
                    - Stopped
                    - Completed
                    - Failed
                    - Abandoned
                    - Scheduled
                    - Idle
                    type: string
                  time:
                    description: Its slot, or else when it was asked for.
                    type: string
                required:
                - name
                - phase
                - time
                type: object
              lastScheduleTime:
                description: The last slot that was run or dropped.
                type: string
              message:
                description: What happened, and what to do next.
                type: string
              nextScheduleTime:
                description: The next slot.
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              parameters:
                additionalProperties:
                  type: string
                description: The values that the run uses.
                type: object
              phase:
                description: Where the run stands.
                enum:
                - Pending
                - Running
                - Stopping
                - Stopped
                - Completed
                - Failed
                - Abandoned
                - Scheduled
                - Idle
                type: string
              progress:
                description: Completed partitions out of all that are planned so far.
                type: string
              read:
                description: Records read by all steps.
                format: uint64
                minimum: 0.0
                type: integer
              reason:
                description: The cause of the phase, in one word.
                type: string
              repositoryId:
                description: The repository that those ids belong to.
                type: string
              restarts:
                description: The highest `spec.restarts` that has been acted on.
                format: uint32
                minimum: 0.0
                type: integer
              skipped:
                description: Records skipped by all steps.
                format: uint64
                minimum: 0.0
                type: integer
              sla:
                description: How the run stands against its `sla`.
                properties:
                  deadline:
                    description: When the run must have completed.
                    type: string
                  since:
                    description: "What the time is counted from: the slot, or else the first start."
                    type: string
                  state:
                    description: OnTime, AtRisk from 80% of the time, and then Met or Missed.
                    enum:
                    - OnTime
                    - AtRisk
                    - Met
                    - Missed
                    type: string
                required:
                - deadline
                - since
                - state
                type: object
              startTime:
                description: When the latest execution started.
                type: string
              steps:
                description: Each step, with counts for the whole instance.
                items:
                  properties:
                    exitCode:
                      type: string
                    filtered:
                      format: uint64
                      minimum: 0.0
                      type: integer
                    name:
                      type: string
                    partitions:
                      properties:
                        completed:
                          format: uint32
                          minimum: 0.0
                          type: integer
                        failed:
                          format: uint32
                          minimum: 0.0
                          type: integer
                        running:
                          format: uint32
                          minimum: 0.0
                          type: integer
                        total:
                          format: uint32
                          minimum: 0.0
                          type: integer
                      required:
                      - completed
                      - failed
                      - running
                      - total
                      type: object
                    phase:
                      enum:
                      - Pending
                      - Running
                      - Stopped
                      - Completed
                      - Failed
                      - Skipped
                      - NotRun
                      type: string
                    read:
                      format: uint64
                      minimum: 0.0
                      type: integer
                    skipped:
                      format: uint64
                      minimum: 0.0
                      type: integer
                    written:
                      format: uint64
                      minimum: 0.0
                      type: integer
                  required:
                  - filtered
                  - name
                  - phase
                  - read
                  - skipped
                  - written
                  type: object
                type: array
              written:
                description: Records written by all steps.
                format: uint64
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: BatchJob
        type: object
        x-kubernetes-validations:
        - message: >-
            the identifying parameters of a started run cannot change; give the new run
            another name, or delete this one
          rule: "!has(oldSelf.status) || !has(oldSelf.status.instanceId) || (!has(self.spec.runId) || has(oldSelf.spec.runId) && self.spec.runId == oldSelf.spec.runId) && (!has(self.spec.slot) || has(oldSelf.spec.slot) && self.spec.slot == oldSelf.spec.slot) && (!has(self.spec.parameters) || self.spec.parameters.all(p, !p.identifying || has(oldSelf.spec.parameters) && oldSelf.spec.parameters.exists(q, q == p))) && (!has(oldSelf.spec.runId) || has(self.spec.runId) && oldSelf.spec.runId == self.spec.runId) && (!has(oldSelf.spec.slot) || has(self.spec.slot) && oldSelf.spec.slot == self.spec.slot) && (!has(oldSelf.spec.parameters) || oldSelf.spec.parameters.all(p, !p.identifying || has(self.spec.parameters) && self.spec.parameters.exists(q, q == p)))"
    served: true
    storage: true
    subresources:
      status: {}
