# JupyterHub at https://hub.example.test. It needs no other web server, but keeps its own proxy, which knows where
# each user's server is.
#
# In jupyterhub_config.py, set c.JupyterHub.bind_url = "http://127.0.0.1:8000".
listeners:
  - address: ":443"
    http3: true
    routes:
      # Kernels and terminals use WebSockets. Jupyter compares their Origin with Host, so leave Host as it is.
      - upstream: hub
        request_headers:
          template: {X-Real-IP: "${client_address}"}
          set: {X-Scheme: https} # The hub's proxy adds "http" to X-Forwarded-Proto.
        response_headers:
          set: {Strict-Transport-Security: max-age=15768000}
        timeouts: {tunnel: 1d} # A cell may run for hours and print nothing.
  - {address: ":80", mode: redirect}
tls:
  acme: {names: [hub.example.test], accept_terms: true}
upstreams:
  hub:
    servers: [127.0.0.1:8000]
log:
  access: stdout
  redact_query: [token, code, _xsrf]
