apiVersion: apps/v1
kind: Deployment
metadata:
  name: twostep
  labels: {app.kubernetes.io/name: twostep}
spec:
  # No `replicas`: the autoscaler in scaling.yaml owns that number, and each apply would reset it.
  selector:
    matchLabels: {app.kubernetes.io/name: twostep}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  minReadySeconds: 10
  template:
    metadata:
      labels: {app.kubernetes.io/name: twostep}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9145"}
    spec:
      # Longer than shutdown_delay plus drain in twostep.yaml. No preStop hook is needed.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: twostep}
      containers:
        - name: twostep
          image: twostep
          args: [run, -c, /etc/twostep/twostep.yaml]
          ports:
            - {name: https, containerPort: 8443}
            - {name: http3, containerPort: 8443, protocol: UDP}
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9145}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            # No CPU limit: throttling would stall every connection on the event loop.
            # The memory is four times limits.memory in twostep.yaml. All of it is requested,
            # since a node that runs short first evicts the pods that use more than they asked for.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole volumes, since a subPath mount never sees an update.
          volumeMounts:
            - {name: config, mountPath: /etc/twostep, readOnly: true}
            - {name: tls, mountPath: /run/twostep/tls, readOnly: true}
            - {name: tickets, mountPath: /run/twostep/tickets, readOnly: true}
            - {name: uploads, mountPath: /var/tmp}
      volumes:
        - name: config
          configMap: {name: twostep}
        - name: tls
          secret: {secretName: twostep-tls, defaultMode: 0440}
        - name: tickets
          secret: {secretName: twostep-tickets, defaultMode: 0440}
        - name: uploads # For buffer_request, which limits.buffer_disk bounds.
          emptyDir: {}
