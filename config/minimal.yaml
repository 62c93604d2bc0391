# The smallest useful file: HTTPS in front of one application, with HTTP/3 and every default.
# Relative paths start at this file's folder. Try it with `twostep check -c minimal.yaml`.
listeners:
  - address: 0.0.0.0:443
    upstream: app
    http3: true
tls:
  certificates:
    - {cert: fullchain.pem, key: privkey.pem}
upstreams:
  app:
    servers: [127.0.0.1:8080]
