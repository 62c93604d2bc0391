# A website, its API and a gRPC service behind one port.

# Top-level keys that start with x- are yours, as a home for anchors.
x-secure: &secure
  response_headers:
    set: {Strict-Transport-Security: max-age=31536000}
    remove: [X-Powered-By]

listeners:
  - address: ":443"
    name: web
    http3: true
    # Order does not matter: the most specific host wins, then the longest prefix.
    routes:
      - {host: www.example.test, redirect: "https://example.test"}
      - <<: *secure
        host: example.test
        upstream: site
      - <<: *secure
        host: example.test
        path_prefix: /api
        strip_prefix: true # The backend sees /users for /api/users.
        max_body: 10MiB
        upstream: api
      - host: rpc.example.test
        upstream: grpc
        timeouts: {upstream: 1h, idle: 1h} # A streaming call may be quiet for long.
  - {address: ":80", mode: redirect}
tls:
  certificates:
    - {cert: fullchain.pem, key: privkey.pem}
upstreams:
  site:
    servers: [127.0.0.1:3000]
  api:
    servers: [10.0.0.11:8080, 10.0.0.12:8080]
    health: {path: /healthz}
  grpc:
    servers: [127.0.0.1:50051]
    protocol: http2
