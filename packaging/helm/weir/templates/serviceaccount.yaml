{{- /* It needs no role, because every service account may read the keys that sign the cluster's tokens. */}}
{{- if .Values.workloadIdentity.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
