# A pod a card. Each keeps its volume, so that its spool and its built environments outlive a restart.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stridewatch-runner
spec:
  replicas: 1
  serviceName: stridewatch-runner
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: stridewatch-runner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stridewatch-runner
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause container is then process 1, and reaps what a killed job leaves behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 1800
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: runner
          image: stridewatch-runner
          args: [runner, --device=cuda, --drain-timeout=1740, "--allow-repo=$(ALLOW_REPO)"]
          envFrom:
            - configMapRef:
                name: stridewatch-runner
            - secretRef:
                name: stridewatch-runner
          resources:
            requests: {cpu: "8", memory: 32Gi}
            limits: {memory: 32Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: home, mountPath: /home/stridewatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
