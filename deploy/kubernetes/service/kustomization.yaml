# Needs a PostgreSQL database and a secret:
#   kubectl create secret generic stridewatch-service \
#     --from-literal=STRIDEWATCH_DATABASE_URL=postgresql://... --from-literal=STRIDEWATCH_ADMIN_TOKEN=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
images:
  - name: stridewatch-service
    newName: registry.example.com/stridewatch-service
    newTag: 0.1.0
