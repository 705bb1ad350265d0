apiVersion: apps/v1
kind: Deployment
metadata:
  name: stridewatch
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: stridewatch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stridewatch
    spec:
      automountServiceAccountToken: false
      # Or else the Service named stridewatch would set STRIDEWATCH_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: service
          image: stridewatch-service
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - secretRef:
                name: stridewatch-service
          ports:
            - name: http
              containerPort: 8470
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
