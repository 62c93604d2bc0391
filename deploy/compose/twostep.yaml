listeners:
  - {address: ":8443", name: https, upstream: app, http3: true}
tls:
  certificates:
    - {cert: /certs/fullchain.pem, key: /certs/privkey.pem}
upstreams:
  app:
    servers: [app:80] # Each address of the name is a server, so `--scale app=3` works.
    resolve_interval: 5s
    health: {path: /}
metrics:
  address: ":9145"
log: {access: stdout}
