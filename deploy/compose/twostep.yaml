listeners:
  - {address: ":8443", name: https, upstream: app, http3: true}
tls:
  certificates:
    - {cert: /certs/fullchain.pem, key: /certs/privkey.pem}
  # For certificates from Let's Encrypt, uncomment these lines, name your site, and publish port 8443 as 443
  # on every address. Then write `http3: {public_port: 443}` above.
  # acme:
  #   names: [example.test]
  #   accept_terms: true
  #   storage: /var/lib/twostep/acme-state
upstreams:
  app:
    servers: [app:80] # Each address of the name is a server, so `--scale app=3` works.
    resolve_interval: 5s
    health: {path: /}
metrics:
  address: ":9145"
log: {access: stdout}
