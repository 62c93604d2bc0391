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
    - {name: http, port: 80, targetPort: http}
