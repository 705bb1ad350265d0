# Needs NVIDIA's device plugin, and a token of the role `runner`:
#   kubectl create secret generic stridewatch-runner --from-literal=STRIDEWATCH_TOKEN=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
configMapGenerator:
  - name: stridewatch-runner
    literals:
      - STRIDEWATCH_URL=http://stridewatch:8470
      - STRIDEWATCH_PROJECT=kernels
      - ALLOW_REPO=https://git.example.com/acme/kernels.git
images:
  - name: stridewatch-runner
    newName: registry.example.com/stridewatch-runner
    newTag: 0.1.0
