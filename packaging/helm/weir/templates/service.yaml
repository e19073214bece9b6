apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
spec:
  {{- with .Values.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{ include "weir.selector" . }}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
