# ChaCha20-Poly1305 for every client that offers it, and AES-GCM for the rest. Entries are in strict
# order and a nested list is one group of equals. `twostep check` warns that no group mixes the two
# families, which here is the point.
listeners:
  - address: ":443"
    upstream: app
    http3: true
tls:
  certificates:
    - {cert: fullchain.pem, key: privkey.pem}
  ciphers:
    - [ECDHE-ECDSA-CHACHA20-POLY1305, ECDHE-RSA-CHACHA20-POLY1305]
    - [ECDHE-ECDSA-AES128-GCM-SHA256, ECDHE-RSA-AES128-GCM-SHA256]
    - [ECDHE-ECDSA-AES256-GCM-SHA384, ECDHE-RSA-AES256-GCM-SHA384]
  ciphers_tls13:
    - TLS_CHACHA20_POLY1305_SHA256
    - TLS_AES_128_GCM_SHA256
    - TLS_AES_256_GCM_SHA384
upstreams:
  app:
    servers: [127.0.0.1:8080]
