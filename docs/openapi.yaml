openapi: 3.0.3
info:
  title: offstage
  version: "1"
  description: >-
    Lease desktops, ports and browsers over HTTP. `offstage env` prints the URL and the token.
    A body has at most 65,536 bytes, and unknown fields are ignored.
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
  /v1/leases/{id}/frame:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: The next picture of a lease's browser or desktop, as in the pipe's frame op
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                desktop: { type: boolean, description: The desktop of a lease that has both. }
                after: { type: integer, description: The `time` of the last reply. }
                wait_ms: { type: integer, description: How long to wait for a change; at most 20 s. }
                fresh: { type: boolean, description: Bring the picture up to date first. }
                interval_ms: { type: integer, description: The time that the caller leaves between two requests. }
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{id}/output:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: What a lease's browser or X server has printed, as in the pipe's output op
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                desktop: { type: boolean, description: The X server of a lease that has both. }
                after: { type: integer, description: The `time` of the last reply. }
                wait_ms: { type: integer, description: How long to wait for more; at most 20 s. }
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{id}/link:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: A link that opens only this lease on the broker's page, and stops working when the lease ends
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
  /v1/leases/{id}/keep-pages:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: From now on, let the browser contexts that a client creates outlast its connection
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                awake_ms: { type: integer, minimum: 0, maximum: 604800000, description: A browser on demand is not parked for this long. }
      responses:
        "200": { $ref: "#/components/responses/OK" }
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
  /v1/tokens:
    get:
      summary: List the named users. Only an admin may use the routes under this path; see teams.md
      responses:
        "200":
          description: The users, in the order of their names.
          content:
            application/json:
              schema:
                type: object
                required: [ok, users]
                properties:
                  ok: { type: boolean, enum: [true] }
                  users:
                    type: array
                    items: { $ref: "#/components/schemas/User" }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Add a named user
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/User" }
      responses:
        "200":
          description: The user's token, which cannot be read again.
          content:
            application/json:
              schema:
                type: object
                required: [ok, name, token]
                properties:
                  ok: { type: boolean, enum: [true] }
                  name: { type: string }
                  token: { type: string }
                  warning: { type: string, description: Why members can have no browsers from this broker. }
        default: { $ref: "#/components/responses/Error" }
  /v1/tokens/{name}:
    delete:
      summary: Remove a named user, end their leases and close their connections. Their profiles are kept
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/OK" }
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
        - { in: query, name: timezone, schema: { type: string } }
        - { in: query, name: locale, schema: { type: string } }
        - { in: query, name: proxy, schema: { type: string } }
        - { in: query, name: screen, schema: { type: string } }
        - { in: query, name: engine, description: "With firefox, the socket carries WebDriver BiDi.", schema: { type: string, enum: [chromium, firefox] } }
        - { in: query, name: preset, schema: { type: string } }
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
      description: A standby is ready if it can use the database and the active broker is ready.
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    query: { type: apiKey, in: query, name: token }
  parameters:
    id: { in: path, name: id, required: true, description: "The lease's id or name.", schema: { oneOf: [{ type: integer }, { type: string }] } }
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
    User:
      type: object
      required: [name]
      properties:
        name: { type: string, pattern: "^[a-z0-9][a-z0-9._@-]{0,63}$" }
        admin: { type: boolean }
        browsers: { type: integer, description: "The most browsers that the user may have at once, or 0 for no cap." }
        leases: { type: integer, readOnly: true }
        added: { type: string, readOnly: true }
    Priority: { type: string, enum: [interactive, background], default: interactive }
    LeaseRequest:
      type: object
      description: With `browser` it takes no slot, unless it asks for a desktop or ports.
      properties:
        tag: { type: string }
        name: { type: string, maxLength: 64, description: "A name that works wherever the lease's id does. It is never all digits." }
        folder: { type: string, description: "The caller's working folder, which status shows." }
        desktop: { type: boolean }
        screen: { type: string, example: 1920x1080 }
        dpi: { type: integer, minimum: 10, maximum: 1200, description: "On Linux, the desktop's resolution in dots per inch." }
        wm: { type: boolean }
        desktop_kind: { enum: [x11, wayland], description: "x11 means the system's usual kind of desktop" }
        scale: { type: number, minimum: 0.5, maximum: 4, description: "The scale factor of a Wayland desktop" }
        any_slot: { type: boolean }
        clear: { type: boolean, description: "On Linux, disconnect the programs that still have windows on the desktop when the lease ends" }
        port: { type: boolean }
        ports: { type: integer, minimum: 0, maximum: 256 }
        stable_ports:
          type: array
          items: { type: string, minLength: 1 }
          maxItems: 256
          uniqueItems: true
          description: A name for each port. The same `folder` and name get the same port whenever it is free.
        log: { type: boolean }
        wait: { type: boolean }
        wait_ms: { type: integer, minimum: 0 }
        ref: { type: string, maxLength: 64, description: Your name for the request. Its `waiting` event repeats it and gives a `place`. }
        place: { type: integer, minimum: 0, description: The place in the queue that an earlier broker gave the request. }
        priority: { $ref: "#/components/schemas/Priority" }
        browser: { $ref: "#/components/schemas/BrowserRequest" }
        ttl_ms: { type: integer, minimum: 1, maximum: 604800000, default: 60000 }
        key: { type: string, maxLength: 1024, description: A repeat with the same key gets the same lease while that lives. }
    BrowserRequest:
      type: object
      properties:
        engine: { type: string, enum: [chromium, firefox], default: chromium }
        profile: { type: string, maxLength: 1024 }
        copy: { type: boolean }
        headless: { type: boolean }
        retain: { type: boolean }
        on_demand: { type: boolean, description: "Take the browser at the first connection, and park it while it is quiet." }
        timezone: { type: string, example: Asia/Tokyo }
        locale: { type: string, example: de-DE }
        proxy: { type: string, description: "The proxy's URL, which may include a user name and password." }
        screen: { type: string, example: 1920x1080 }
        preset: { type: string, description: "The name of a preset in the broker's config.toml." }
        env:
          type: object
          description: The caller's time zone, language and proxy variables, which apply where the other fields say nothing.
          additionalProperties: { type: string }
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
        warnings: { type: array, items: { type: string }, description: The request's preferences that could not be applied. }
        log: { type: string }
        browser: { $ref: "#/components/schemas/Browser" }
        ttl_ms: { type: integer }
        expires: { type: string, format: date-time }
    Browser:
      type: object
      required: [surface, cdp_url, ws_url]
      properties:
        surface: { type: string }
        cdp_url: { type: string, description: Empty for Firefox. }
        ws_url: { type: string, description: Empty for Firefox. }
        bidi_url: { type: string, description: "Firefox's WebSocket, for a WebDriver BiDi client." }
        marionette_port: { type: integer, description: "Firefox's port for geckodriver. Only for a client on the broker's machine." }
        cdp_addr: { type: string, description: Only for a client on the broker's machine. }
