# Synapse at https://matrix.example.test, for users such as @alice:example.test. It needs no other web server, but a
# web client such as Element is a folder of files, and does.
#
# In homeserver.yaml, set `public_baseurl: https://matrix.example.test/`, and give the listener on port 8008
# `x_forwarded: true`. Other servers sign their requests' URLs, so twostep changes no escape in them, unless it
# hides a . or .. segment.
listeners:
  - address: ":443"
    http3: true
    route_defaults:
      max_body: 50MiB # Keep it equal to max_upload_size.
    routes:
      # /_synapse/admin has no route, so the internet gets 404 for it.
      - {host: matrix.example.test, path_prefix: /_matrix, upstream: synapse}
      - {host: matrix.example.test, path_prefix: /_synapse/client, upstream: synapse}

      # These two lead servers and clients from example.test to the host above, so port 8448 can stay closed.
      - host: example.test
        path: /.well-known/matrix/server
        respond:
          body: '{"m.server": "matrix.example.test:443"}'
          headers: {Content-Type: application/json}
      - host: example.test
        path: /.well-known/matrix/client
        respond:
          body: '{"m.homeserver": {"base_url": "https://matrix.example.test"}}'
          headers: {Content-Type: application/json, Access-Control-Allow-Origin: "*"} # For web clients elsewhere.
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [example.test, matrix.example.test], accept_terms: true}
upstreams:
  synapse:
    servers: [127.0.0.1:8008]
log:
  access: stdout
  redact_query: [access_token, loginToken, token, client_secret, code]
