# AES-GCM for every client, where a rule forbids other ciphers. Clients without AES instructions pay
# for it, so `twostep check` warns that no group offers them a choice.
listeners:
  - address: ":443"
    upstream: app
    http3: true
tls:
  certificates:
    - {cert: fullchain.pem, key: privkey.pem}
  # Each version has its own list; one that is left out keeps its default, which has ChaCha20-Poly1305.
  ciphers: "ECDHE+AESGCM"
  ciphers_tls13: "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384"
upstreams:
  app:
    servers: [127.0.0.1:8080]
