apiVersion: v1
kind: Service
metadata:
  name: stridewatch
spec:
  selector:
    app.kubernetes.io/name: stridewatch
  ports:
    - name: http
      port: 8470
      targetPort: http
