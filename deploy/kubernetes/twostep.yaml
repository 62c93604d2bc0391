# A pod with no CPU limit sees every CPU of its node, so `auto` would start too many workers.
# Keep this equal to the CPU request in deployment.yaml.
workers: 1
listeners:
  - {address: ":8443", name: https, upstream: app, http3: {public_port: 443}}
  - {address: ":8080", name: http, mode: redirect}
tls:
  # Both secrets are reread when they change, with no restart.
  certificates:
    - {cert: /run/twostep/tls/tls.crt, key: /run/twostep/tls/tls.key}
  tickets: {secret_file: /run/twostep/tickets/ticket.key} # Any pod resumes any pod's sessions.
upstreams:
  app:
    # Your application's Service. If it is headless, twostep balances requests over its pods.
    servers: [app:8080]
    resolve_interval: 5s
    health: {type: tcp}
limits:
  # Keep this at a quarter of the memory limit in deployment.yaml, which also counts the kernel's socket buffers.
  memory: 256MiB
timeouts:
  shutdown_delay: 15s # Balancers keep sending to a terminating pod for a while.
  drain: 25s
metrics:
  address: ":9145" # It has no login, so the Service leaves it out.
log: {format: json}
