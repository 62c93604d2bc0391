# TLS in front of protocols other than HTTP. Bytes pass through as they are.
listeners:
  # PostgreSQL 17 clients with sslnegotiation=direct insist on this ALPN name.
  - address: ":5433"
    mode: tcp
    alpn: [postgresql]
    upstream: postgres
    timeouts: {tunnel: 12h}

  # Two services on one port, told apart by SNI. Any other name is closed.
  - address: ":8883"
    mode: tcp
    routes:
      - {host: mqtt.example.test, upstream: broker}
      - {host: cache.example.test, upstream: redis, allow: [10.0.0.0/8]}
tls:
  certificates:
    - {cert: fullchain.pem, key: privkey.pem}
upstreams:
  postgres:
    servers: [127.0.0.1:5432]
  broker:
    servers: [10.0.0.11:1883, 10.0.0.12:1883]
    proxy_protocol: v2 # Tells the broker each client's address.
    health: {type: tcp}
  redis:
    servers: ["unix:/run/redis/redis.sock"]
