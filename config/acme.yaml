# A site whose certificates twostep gets and renews by itself, from Let's Encrypt. The names must resolve to
# this machine, and port 443 or 80 must be open to the internet. `twostep check` contacts nobody.
listeners:
  - address: ":443" # Answers the TLS-ALPN-01 challenge, which is tried first.
    upstream: app
    http3: true
  - address: ":80" # Answers HTTP-01, and redirects everything else to HTTPS.
    mode: redirect
tls:
  acme:
    names: [example.test, www.example.test] # Each gets a certificate of its own. No wildcards.
    accept_terms: true # You agree to the authority's terms of service.
    email: ops@example.test # Optional.
    # For a trial, the staging authority has looser rate limits, and certificates that no browser trusts.
    # directory: https://acme-staging-v02.api.letsencrypt.org/directory
    # The folder holds private keys. Keep it across deployments, or every start orders anew.
    # storage: /var/lib/twostep/acme-state
upstreams:
  app:
    servers: [127.0.0.1:8080]
metrics:
  address: 127.0.0.1:9145 # The dashboard shows renewals, and why an order failed.
