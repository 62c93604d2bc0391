# Every key in every place that takes it, to copy from.
# docs/configuration.md gives the defaults and ranges.
workers: auto
user: nobody # Root is dropped once the ports are bound.
pid_file: twostep.pid
buffer_directory: uploads/ # For the large bodies of routes with buffer_request.

listeners:
  - address: ":443" # IPv4 and IPv6.
    name: web # The label in metrics.
    mode: http
    upstream: app # When no route matches.
    alpn: [h2, http/1.1]
    http3: {public_port: 443} # Or true, where clients reach the listener's own port.
    timeouts: {handshake: 5s, request_header: 10s, connect: 2s, idle: 2m, upstream: 30s, tunnel: 2h, stream: 3h}
    routes:
      - host: "*.example.test"
        path_prefix: /api
        upstream: api
        strip_prefix: true
        rewrite_location: true
        max_body: 100MiB
        buffer_request: true
        rate_limit: {requests: 10, per: 1s, burst: 20, by: {header: X-Api-Key}} # Or by: address.
        auth: # Or off.
          upstream: app
          path: /verify
          copy_headers: [X-User, X-Groups]
          sign_in: "/v1/login?next=${target}"
        allow: [10.0.0.0/8, "2001:db8::/32"]
        deny: [10.9.0.0/16]
        request_headers: {set: {X-Env: prod}, template: {X-Real-IP: "${client_address}"}, remove: [X-Debug]}
        response_headers:
          set: {Strict-Transport-Security: max-age=31536000}
          template: {X-Trace: "${request_id}"}
          remove: [Server]
        compress: # Or true.
          encodings: [zstd, br, gzip]
          levels: {zstd: 3, br: 4, gzip: 5}
          types: [text/*, application/json]
          min_size: 1KiB
        timeouts: {connect: 1s, idle: 3m, upstream: 5m, tunnel: 4h, stream: 10m}
      - {host: old.example.test, redirect: "https://example.test"}
      - host: [a.example.test, b.example.test]
        redirect: {to: "https://example.test/moved?from=${host}", status: 301}
      - {path: /ping, methods: [GET, OPTIONS], respond: {body: pong}}
      - {path_prefix: /shop, respond: {status: 503, file: down.html, headers: {Retry-After: "60"}}}
    error_pages: {502: down.html} # In place of twostep's own text.

  - address: 10.0.0.1:5433
    name: postgres
    mode: tcp
    upstream: database
    alpn: [postgresql]
    proxy_protocol: {from: [10.0.0.0/24]} # These peers must send a PROXY header.
    timeouts: {handshake: 5s, connect: 2s, idle: 2m, upstream: 30s, tunnel: 12h}
    route_defaults: {deny: [10.9.0.0/16]}
    routes:
      - host: reports.example.test # The SNI name.
        upstream: database
        allow: [10.1.0.0/16]
        deny: [10.1.9.0/24]
        timeouts: {connect: 1s, idle: 3m, upstream: 5m, tunnel: 2d}
    tls: &internal # Each key here replaces the same key below.
      certificates:
        - {cert: fullchain.pem, key: privkey.pem, passphrase_file: passphrase.txt, ocsp_file: ocsp.der}
      certificate_directory: certs/
      certificate_cache: 100
      acme: # Or off.
        names: [db.internal.test]
        accept_terms: true
        email: dba@example.test
        directory: https://ca.internal.test/acme/directory
        ca: internal.pem
        storage: acme-internal
        profile: server
        external_account: {id: kid-2, key_file: eab.key}
        on_demand: {ask: "http://127.0.0.1:9001/allowed"}
        orders: {requests: 10, per: 1s, burst: 100}
      min_version: "1.3"
      ciphers: [ECDHE-ECDSA-AES256-GCM-SHA384, ECDHE-RSA-AES256-GCM-SHA384]
      ciphers_tls13: [TLS_AES_256_GCM_SHA384, TLS_AES_128_GCM_SHA256]
      key_exchanges: [P-384, P-256]
      record_engine: boringssl
      record_size: stepped
      record_steps: {sizes: [1000, 8000], records: 20, idle_reset: 2s}
      tickets: {secret_file: ticket.key, rotate: 1h}
      ech: {key_file: ech.key}
      client_auth: {ca: clients.pem, crl: clients.crl, mode: required}
      leanings:
        - leaning: aes
          networks: [10.9.0.0/16]
          names: [reports.example.test]
          fingerprints: [t13d1516h2_8daaf6152771_e5627efa2ab1]
      hosts:
        - names: [reports.example.test]
          min_version: "1.2"
          ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256, ECDHE-RSA-AES128-GCM-SHA256]
          ciphers_tls13: [TLS_AES_128_GCM_SHA256, TLS_CHACHA20_POLY1305_SHA256]
          client_auth: {ca: internal.pem, crl: internal.crl, mode: required}

  - address: ":80"
    name: plain
    mode: redirect
    https_port: 443
    acme_webroot: webroot/
    proxy_protocol: {from: [10.0.0.0/24]}
    timeouts: {handshake: 5s, request_header: 10s, idle: 5s}

  - address: 10.0.0.1:8443
    upstream: api
    route_defaults: {max_body: 10MiB} # Keys for each route, and for that upstream.
    proxy_protocol: {from: [10.0.0.0/24]}
    tls: *internal

tls:
  certificates:
    - cert: fullchain.pem
      key: privkey.pem
      passphrase_file: passphrase.txt # Only for an encrypted key.
      ocsp_file: ocsp.der # Only to staple a response that you fetch yourself.
  certificate_directory: certs/ # NAME.pem, loaded on first use.
  certificate_cache: 10000
  acme: # Certificates that twostep gets and renews by itself. One from a file wins for its names.
    names: [www.example.test, 192.0.2.1]
    accept_terms: true
    email: ops@example.test
    directory: https://acme.example.test/directory # Leave it out for Let's Encrypt.
    ca: internal.pem # Only if the system does not trust the directory's own certificate.
    storage: acme-state
    profile: shortlived
    external_account: {id: kid-1, key_file: eab.key} # Only if the authority asks for one.
    on_demand: {ask: "http://127.0.0.1:9000/allowed"} # Gets ?domain=NAME, and answers 200 for yes.
    orders: {requests: 300, per: 3h, burst: 250}
  min_version: "1.2"
  ciphers: # A nested list is a group of equals, in which the client's hardware decides.
    - - ECDHE-ECDSA-AES128-GCM-SHA256
      - ECDHE-ECDSA-CHACHA20-POLY1305
      - ECDHE-RSA-AES128-GCM-SHA256
      - ECDHE-RSA-CHACHA20-POLY1305
    - ECDHE-ECDSA-AES256-GCM-SHA384
    - ECDHE-RSA-AES256-GCM-SHA384
  ciphers_tls13: [[TLS_AES_128_GCM_SHA256, TLS_CHACHA20_POLY1305_SHA256], TLS_AES_256_GCM_SHA384]
  key_exchanges: [X25519, P-256, P-384] # Leave it out to get X25519MLKEM768 where BoringSSL has it.
  record_engine: native
  record_size: dynamic
  record_steps: {sizes: [1369, 4229], records: 40, idle_reset: 1s}
  tickets: {secret_file: ticket.key, rotate: 6h} # `twostep ticket-key ticket.key` makes the file.
  ech: {key_file: ech.key} # `twostep ech-key ech.key --public-name example.test` makes the file.
  # Leave it out for a public site: browsers may prompt.
  client_auth: {ca: clients.pem, crl: clients.crl, mode: optional}
  leanings: # For clients whose hello does not show their hardware. All of an entry's conditions must hold.
    - leaning: chacha
      networks: [10.8.0.0/16]
      names: [fleet.example.test]
      fingerprints: [t13d3112h2_e8f1e7e78f70_b26ce05bbdd6]
  hosts:
    - names: [rpc.example.test]
      min_version: "1.3"
      ciphers: [ECDHE-ECDSA-AES256-GCM-SHA384, ECDHE-RSA-AES256-GCM-SHA384]
      ciphers_tls13: [TLS_AES_256_GCM_SHA384, TLS_AES_128_GCM_SHA256]
      client_auth: {ca: internal.pem, crl: internal.crl, mode: required}

kernels: {aes_gcm: auto, chacha20_poly1305: auto, rsa: auto}

upstreams:
  app:
    servers:
      - {address: 10.0.0.11:8080, weight: 3}
      - 10.0.0.12:8080
      - {address: "unix:/run/sorry.sock", backup: true}
      - {address: 10.0.0.13:8080, weight: 0} # It takes no new work.
    max_connections: 100 # To each server.
    queue: {size: 1000, timeout: 10s}
    affinity: {cookie: route, secret_file: affinity.key} # Or `address`.
    health: {type: http, path: /healthz, host: example.test, interval: 5s, timeout: 2s}
  api:
    servers: [{address: api.internal:8443}] # Each address of the name is a server.
    resolve_interval: 30s
    idle_timeout: 30s
    protocol: http2
    affinity: {header: X-Tenant}
    tls:
      ca: internal.pem
      server_name: api.internal
      cert: proxy.pem
      key: proxy.key
      passphrase_file: passphrase.txt
      verify: true
      ciphers: ECDHE+AESGCM:AES128-GCM-SHA256
      require_close_notify: false # Only for a backend that never sends it.
  database:
    servers: [{address: 127.0.0.1:6432}]
    proxy_protocol: v2

include: ["*.site.yaml"] # Files that add routes, upstreams and certificates.

trusted_proxies: [10.0.0.0/24] # Who may say who the client is,
client_address_header: X-Forwarded-For # and in which header.

timeouts:
  handshake: 10s
  request_header: 30s
  connect: 5s
  idle: 75s
  upstream: 1m
  tunnel: 1h
  stream: 1h
  shutdown_delay: 0s
  drain: 25s

limits:
  connections: 1000000
  handshakes: 10000
  memory: 256MiB # Or auto.
  connections_per_address: 1000
  handshakes_per_address: {requests: 50, per: 1s, burst: 200}
  buffer_memory: 128KiB
  buffer_disk: 1GiB
  header_bytes: 64KiB
  header_count: 256
  streams: 128
  records_per_key: 1000000

metrics:
  address: 127.0.0.1:9145 # It has no login: keep it private.

log:
  level: info
  format: json
  access: stdout
  access_fields: [user_agent, referer, fingerprint, resumed, reason, header.Origin] # Or any other variable.
  redact_query: [token, api_key] # Or all.
