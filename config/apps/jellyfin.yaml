# Jellyfin at https://media.example.test. It needs no other web server.
#
# Add 127.0.0.1 to "Known proxies" in Jellyfin's network settings. Otherwise it takes every viewer for a local one,
# and its limits on remote access do nothing.
listeners:
  - address: ":443"
    http3: true
    routes:
      # Video, its byte ranges and the WebSocket at /socket all stream through this route.
      - upstream: jellyfin
        max_body: 20MiB # Posters.
        request_headers:
          template: {X-Real-IP: "${client_address}"}
          set: {X-Forwarded-Protocol: https}
        response_headers:
          set: {X-Content-Type-Options: nosniff}
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [media.example.test], accept_terms: true}
upstreams:
  jellyfin:
    servers: [127.0.0.1:8096]
log:
  access: stdout
  redact_query: [api_key, ApiKey] # Players put the user's token in the URL.
