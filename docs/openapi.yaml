openapi: 3.0.3
info:
  title: offstage
  version: "1"
  description: >-
    Lease desktops, ports and browsers over HTTP. `offstage env` prints the URL and the token.
    A body has at most 65,536 bytes, and unknown members are ignored.
  license: { name: Apache-2.0 }
security:
  - bearer: []
paths:
  /v1/leases:
    post:
      summary: Take a lease that a TTL keeps
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/LeaseRequest" }
      responses:
        "200": { $ref: "#/components/responses/Lease" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      summary: Withdraw the request, or end the lease, that has a key. It is no error if there is none
      parameters:
        - { name: key, in: query, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: Read any live lease. For one that has ended, the error says why
      responses:
        "200": { $ref: "#/components/responses/Lease" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      summary: Release a lease that was taken over HTTP
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{id}/renew:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: Restart the TTL of a lease that was taken over HTTP
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ttl_ms: { type: integer, minimum: 1, maximum: 604800000, description: By default it stays as it was. }
      responses:
        "200": { $ref: "#/components/responses/Lease" }
        default: { $ref: "#/components/responses/Error" }
  /v1/end:
    post:
      summary: Take something back, whoever has it, as `offstage end` does
      requestBody:
        content:
          application/json:
            schema:
              type: object
              minProperties: 1
              maxProperties: 1
              properties:
                lease: { type: integer }
                slot: { type: integer, description: Clears a dirty desktop. }
                surface: { type: string, description: Stops one browser. }
                idle: { type: boolean, description: Stops the idle browsers that are not retained. }
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
  /v1/hello:
    get:
      summary: The broker's protocol, version and features, as in the pipe's hello op
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{id}/screenshot:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: A picture of any live lease's browser if it has one, or else of its desktop
      parameters:
        - { in: query, name: desktop, schema: { type: boolean }, description: The desktop of a lease that has both. }
      responses:
        "200":
          description: The browser's front tab, or the whole desktop.
          content:
            image/png:
              schema: { type: string, format: binary }
        default: { $ref: "#/components/responses/Error" }
  /v1/ui:
    post:
      summary: A link that signs in to the broker's page
      description: The page is at `/`. What it fetches from under `/ui/` is its own, and no part of this API.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                once: { type: boolean, description: "The link works once, within two minutes." }
      responses:
        "200":
          description: The link.
          content:
            application/json:
              schema:
                type: object
                required: [ok, url]
                properties:
                  ok: { type: boolean, enum: [true] }
                  url: { type: string }
        default: { $ref: "#/components/responses/Error" }
  /metrics:
    get:
      summary: Metrics for Prometheus; watching.md lists them
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }
  /v1/cdp:
    get:
      summary: A CDP WebSocket that is itself a browser lease. Connect to take it, close to give it back
      security:
        - bearer: []
        - query: []
      parameters:
        - { in: query, name: profile, schema: { type: string } }
        - { in: query, name: copy, schema: { type: boolean } }
        - { in: query, name: headless, schema: { type: boolean } }
        - { in: query, name: retain, schema: { type: boolean } }
        - { in: query, name: tag, schema: { type: string } }
        - { in: query, name: priority, schema: { $ref: "#/components/schemas/Priority" } }
        - { in: query, name: wait, schema: { type: boolean, default: true } }
        - { in: query, name: wait_ms, schema: { type: integer } }
      responses:
        "101":
          description: The browser is leased.
          headers:
            Offstage-Lease: { schema: { type: integer }, description: The lease's id. }
        default: { $ref: "#/components/responses/Error" }
  /v1/status:
    get:
      summary: Who has what, and who waits
      responses:
        "200":
          description: The reply of the pipe's status op; see protocol.md.
          content:
            application/json:
              schema:
                type: object
                required: [ok, broker, connections, slots, leases, waiting, browser_leases, surfaces, waiters]
        default: { $ref: "#/components/responses/Error" }
  /v1/events:
    get:
      summary: Events as they happen
      parameters:
        - { in: query, name: tag, schema: { type: string }, description: Only those of leases and requests with this tag. }
      responses:
        "200":
          description: Server-sent events. The data of each is one event of the pipe's watch op.
          content:
            text/event-stream:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }
  /healthz:
    get:
      summary: Whether the broker is alive
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
  /readyz:
    get:
      summary: Whether the broker can store its state, and so grant leases
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    query: { type: apiKey, in: query, name: token }
  parameters:
    id: { in: path, name: id, required: true, schema: { type: integer } }
  responses:
    OK:
      description: Done.
      content:
        application/json:
          schema:
            type: object
            properties:
              ok: { type: boolean, enum: [true] }
    Lease:
      description: The lease.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Lease" }
    Error:
      description: A refusal. protocol.md gives each code's status.
      content:
        application/json:
          schema:
            type: object
            required: [ok, error, message]
            properties:
              ok: { type: boolean, enum: [false] }
              error: { type: string }
              message: { type: string }
  schemas:
    Priority: { type: string, enum: [interactive, background], default: interactive }
    LeaseRequest:
      type: object
      description: With `browser` it takes no slot, unless it asks for a desktop or ports.
      properties:
        tag: { type: string }
        desktop: { type: boolean }
        screen: { type: string, example: 1920x1080 }
        wm: { type: boolean }
        any_slot: { type: boolean }
        port: { type: boolean }
        ports: { type: integer, minimum: 0, maximum: 256 }
        log: { type: boolean }
        wait: { type: boolean }
        wait_ms: { type: integer, minimum: 0 }
        priority: { $ref: "#/components/schemas/Priority" }
        browser: { $ref: "#/components/schemas/BrowserRequest" }
        ttl_ms: { type: integer, minimum: 1, maximum: 604800000, default: 60000 }
        key: { type: string, maxLength: 1024, description: A repeat with the same key gets the same lease while that lives. }
    BrowserRequest:
      type: object
      properties:
        profile: { type: string, maxLength: 1024 }
        copy: { type: boolean }
        headless: { type: boolean }
        retain: { type: boolean }
    Lease:
      type: object
      required: [ok, lease, slot, desktop, port, ports, env]
      properties:
        ok: { type: boolean, enum: [true] }
        lease: { type: integer }
        slot: { type: integer, description: 0 if it has none. }
        desktop: { type: string }
        port: { type: integer }
        ports: { type: array, items: { type: integer } }
        env: { type: object, additionalProperties: { type: string } }
        log: { type: string }
        browser: { $ref: "#/components/schemas/Browser" }
        ttl_ms: { type: integer }
        expires: { type: string, format: date-time }
    Browser:
      type: object
      required: [surface, cdp_url, ws_url]
      properties:
        surface: { type: string }
        cdp_url: { type: string }
        ws_url: { type: string }
        cdp_addr: { type: string, description: Only for a client on the broker's machine. }
