apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: twostep
  labels: {app.kubernetes.io/name: twostep}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: twostep}
  minReplicas: 3
  maxReplicas: 30
  metrics:
    # Open connections stay on their pod, so new pods help slowly: leave headroom.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    # Each pod that leaves sends its clients to reconnect, so let them go one at a time.
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: twostep
  labels: {app.kubernetes.io/name: twostep}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: twostep}
