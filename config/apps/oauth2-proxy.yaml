# An application at https://app.example.test that only people who have logged in through oauth2-proxy can reach.
# No other web server is needed, unless the application is a folder of files.
#
# Beside your provider's settings, start oauth2-proxy with:
#   --reverse-proxy --set-xauthrequest --redirect-url=https://app.example.test/oauth2/callback
# It and the application believe the headers that they get, so nothing but twostep may reach their ports.
x-check: &check
  upstream: oauth2-proxy
  path: /oauth2/auth
  copy_headers: [X-Auth-Request-User, X-Auth-Request-Email]

listeners:
  - address: ":443"
    http3: true
    route_defaults:
      request_headers:
        template: {X-Real-IP: "${client_address}"}
    routes:
      - {path_prefix: /oauth2, upstream: oauth2-proxy} # The sign-in page and the provider's callback are open.
      - upstream: app
        auth:
          <<: *check
          sign_in: /oauth2/sign_in?rd=${target} # A browser logs in, and comes back to where it was.
      - {path_prefix: /api, upstream: app, auth: *check} # A program gets the 401.
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [app.example.test], accept_terms: true}
upstreams:
  app:
    servers: [127.0.0.1:8080]
  oauth2-proxy:
    servers: [127.0.0.1:4180]
log:
  access: stdout
  redact_query: [code, state]
