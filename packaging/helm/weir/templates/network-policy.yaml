{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $clients := printf "{%s: \"true\"}" (quote .clientLabel) }}
{{- /* Without clientNamespaces nothing names a namespace, so the rendered manifests fit any. */}}
{{- range .clientNamespaces | default (list "") -}}
# A client reaches the gate and nothing else, not even the cluster's DNS, which would forward any name outside.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-clients
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
spec:
  podSelector:
    matchLabels: {{ $clients }}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {{ include "weir.selector" $ }}
          {{- if . }}
          namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          {{- end }}
      ports: [{port: 3128}]
---
{{ end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "weir.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "weir.selector" $ }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{ $clients }}
          {{- with .clientNamespaces }}
          namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
          {{- end }}
      ports: [{port: 3128}]
    {{- with .metricsNamespace }}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
      ports: [{port: 9464}]
    {{- end }}
{{- end }}
{{- end }}
