{{- $policy := required "give the gate a policy with clients: --set-file policy=policy.yaml" .Values.policy -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
data:
  {{- merge (dict "policy.yaml" $policy "chart.yaml" (include "weir.layer" .)) .Values.files | toYaml | nindent 2 }}
