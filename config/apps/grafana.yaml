# Grafana at https://example.test/grafana/, beside a site that has the rest of the host. Grafana needs no other web
# server.
#
# Under [server] in grafana.ini, set root_url = https://example.test/grafana/ and serve_from_sub_path = true.
# Grafana then writes the prefix into its own pages, redirects and cookies, so twostep does not strip it. An
# application with no such setting needs `strip_prefix` and `rewrite_location`.
listeners:
  - address: ":443"
    http3: true
    upstream: site
    routes:
      # Grafana Live is a WebSocket. Grafana compares its Origin with Host, so leave Host as it is.
      - {path_prefix: /grafana, upstream: grafana}
      - {path_prefix: /grafana/public, upstream: grafana, compress: true} # Scripts, which hold no secret.
      - {path_prefix: /grafana/metrics, upstream: grafana, deny: all} # Grafana asks no login for its own metrics.
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [example.test], accept_terms: true}
upstreams:
  grafana:
    servers: [127.0.0.1:3000]
  site:
    servers: [127.0.0.1:8080]
log:
  access: stdout
  redact_query: [auth_token, code]
