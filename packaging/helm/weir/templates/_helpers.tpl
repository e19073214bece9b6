{{/* The release's name is that of every object, so clients of the release "weir" get $WEIR_SERVICE_HOST. */}}
{{- define "weir.selector" -}}
{app.kubernetes.io/name: {{ quote .Release.Name }}}
{{- end }}

{{- define "weir.metadata" -}}
name: {{ quote .Release.Name }}
labels: {{ include "weir.selector" . }}
{{- end }}

{{/* What the gate's container and the exporter's have in common. */}}
{{- define "weir.container" -}}
{{- with .Values.image -}}
image: {{ ternary (print .repository "@" .digest) (print .repository ":" (.tag | default $.Chart.AppVersion)) (ne .digest "") | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The layer beneath the user's policy, which names what the chart has mounted. */}}
{{- define "weir.layer" -}}
version: 1
{{- if .Values.caSecret }}
tls:
  ca: {cert: /etc/weir-ca/tls.crt, key: /etc/weir-ca/tls.key}
{{- end }}
{{- if or .Values.signingKeySecret .Values.export.enabled }}
audit:
{{- end }}
{{- if .Values.signingKeySecret }}
  signing_key: /etc/weir-signing-key/audit.key
{{- end }}
{{- if .Values.export.enabled }}
  rotate: {{ .Values.export.rotate }}
  keep: {{ int .Values.export.keep }}
{{- end }}
{{- with .Values.workloadIdentity }}
{{- if .enabled }}
{{- if not .addresses }}
{{- fail "set workloadIdentity.addresses to the API server's address: kubectl get service kubernetes -n default" }}
{{- end }}
tokens:
  oidc:
    - issuer: {{ quote .issuer }}
      audience: {{ quote .audience }}
      jwks: {{ quote .jwks }}
      addresses: {{ toJson .addresses }}
      ca: /etc/weir-account/ca.crt
      bearer_token_file: /etc/weir-account/token
{{- end }}
{{- end }}
{{ end }}
