apiVersion: v1
kind: Service
metadata:
  name: twostep
  labels: {app.kubernetes.io/name: twostep}
spec:
  type: LoadBalancer
  # Keeps the client's address. If your balancer ends TCP, have it send PROXY headers as well.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: twostep}
  ports:
    - {name: https, port: 443, targetPort: https}
    # If your balancer cannot mix TCP and UDP, remove this port, and `http3` from twostep.yaml.
    - {name: http3, port: 443, targetPort: http3, protocol: UDP}
    - {name: http, port: 80, targetPort: http}
