apiVersion: v1
kind: Service
metadata:
  name: weir
  labels: {app.kubernetes.io/name: weir}
spec:
  selector: {app.kubernetes.io/name: weir}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
