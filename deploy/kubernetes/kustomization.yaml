# Needs the secrets twostep-tls and twostep-tickets; see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, scaling.yaml]

# The map's name carries a hash of the file, so an edit rolls the pods. A bad one stops at the first pod.
configMapGenerator:
  - name: twostep
    files: [twostep.yaml]

# Name the image that you built and pushed.
images:
  - {name: twostep, newName: registry.example.test/twostep, newTag: 0.1.0}
