# Mastodon at https://social.example.test, with its web and streaming processes.
#
# twostep serves no folders. Either set RAILS_SERVE_STATIC_FILES=true in .env.production, so that Mastodon sends its
# own assets and media, or make `web` a web server that serves public/ and passes the rest on. The first is slower.
# Nothing is cached here either, so a busy instance needs that web server, or Varnish, as a cache.
# Mastodon believes a proxy on loopback or a private network. Put any other in TRUSTED_PROXY_IP.
listeners:
  - address: ":443"
    http3: true
    route_defaults:
      max_body: 99MiB # Videos.
      request_headers:
        template: {X-Real-IP: "${client_address}"}
        remove: [Proxy] # An HTTP library could take it for the HTTP_PROXY variable.
      response_headers:
        set: {Strict-Transport-Security: max-age=63072000; includeSubDomains}
    routes:
      - {upstream: web, compress: true}
      - {path_prefix: /api/v1/streaming, upstream: streaming} # WebSockets and event streams.
      - path_prefix: /system # Uploaded files, which a browser must never run.
        upstream: web
        response_headers:
          set:
            Content-Security-Policy: default-src 'none'; form-action 'none'
            X-Content-Type-Options: nosniff
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [social.example.test], accept_terms: true}
upstreams:
  web:
    servers: [127.0.0.1:3000]
  streaming:
    servers: [127.0.0.1:4000]
log:
  access: stdout
  redact_query: [access_token, confirmation_token, reset_password_token, code]
